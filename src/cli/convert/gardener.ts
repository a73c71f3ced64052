/** Gardener's ManagedResource. */
import { Buffer } from "node:buffer";
import * as v from "valibot";
import { dnsLabel, dnsSubdomain, labels } from "../../api/fields.ts";
import { BUNDLE } from "../../api/kinds.ts";
import { ANNOTATION, DEFAULT_AGENT_NAMESPACE } from "../../api/names.ts";
import { describeRef, type KubeObject, type Labels, refOf } from "../../api/object.ts";
import { inflate } from "../../manifest/inflate.ts";
import { prepareObject } from "../../manifest/prepare.ts";
import { readObjects } from "../../manifest/read.ts";
import { type Context, type Conversion, mergePatch, TAKE_OVER } from "./converter.ts";
import type { Field } from "./field.ts";

const PREFIX = "resources.gardener.cloud/";
const TRUE = /^(1|t|T|true|TRUE|True)$/;

/** What to do about each of Gardener's annotations on a manifest. */
const ANNOTATION_ADVICE = new Map([
  ["ignore", `add ${ANNOTATION.mode}: CreateOnly`],
  ["mode", `add ${ANNOTATION.mode}: Release`],
  ["keep-object", `add ${ANNOTATION.deletionPolicy}: Orphan`],
  ["delete-on-invalid-update", `add ${ANNOTATION.recreate}: "true"`],
  ["skip-health-check", `add ${ANNOTATION.skipHealthCheck}: "true"`],
  ["preserve-replicas", "take spec.replicas out of the manifest"],
  ["preserve-resources", "take the containers' resources out of the manifest"],
  ["finalize-deletion-after", "Farspoke never removes finalizers"],
]);

export function fromManagedResource(root: Field, context: Context): Conversion {
  const spec = root.at("spec");
  const namespace = root.at("metadata", "namespace").require(dnsLabel);
  const refs = spec.at("secretRefs").require(v.array(v.strictObject({ name: dnsSubdomain })));
  for (const ref of spec.at("secretRefs").items()) checkManifests(ref, namespace, context);

  root.at("kind").check("a Bundle applies to the cluster that it is on; for another, add clusterRef");
  if (namespace !== DEFAULT_AGENT_NAMESPACE) {
    root.at("metadata", "namespace").check(
      "outside the agent's namespace a Bundle acts as the ServiceAccount default: give that rights, or name another",
    );
  }
  const className = spec.at("class").isBlank ? undefined : spec.at("class").take(dnsLabel);
  if (className) spec.at("class").check(`only an agent started with --class ${className} handles the Bundle`);
  const injected = spec.at("injectLabels").take(labels);
  if (!spec.at("injectLabels").isBlank) {
    spec.at("injectLabels").check(
      "Gardener also puts these into pod templates; write them there if anything selects on them",
    );
  }
  for (const field of ["forceOverwriteLabels", "forceOverwriteAnnotations"]) {
    spec.at(field).dropUnlessBlank("Farspoke leaves the labels and annotations that others add");
  }
  spec.at("equivalences").dropUnlessBlank("an object is known by its group, kind, namespace and name");
  spec.at("deletePersistentVolumeClaims").dropUnlessBlank(
    "set persistentVolumeClaimRetentionPolicy in the StatefulSet",
  );

  const secrets = refs.map(({ name }) => name).join(" ");
  const keepSecrets = {
    purpose: "Keep Gardener's garbage collector off the Secrets",
    command: `kubectl label -n ${namespace} secret ${secrets} ${PREFIX}garbage-collectable-reference-`,
  };
  return {
    kind: BUNDLE,
    spec: {
      secretRefs: refs,
      targetNamespace: "default",
      class: className,
      commonMetadata: injected && { labels: injected },
      suspend: TRUE.test(String(root.at("metadata", "annotations", `${PREFIX}ignore`).value)) || undefined,
      deletionPolicy: spec.at("keepObjects").take(v.boolean()) ? "Orphan" : undefined,
      ...TAKE_OVER,
    },
    before: [
      {
        purpose: "Have Gardener keep the objects",
        command: mergePatch(context.old, { spec: { keepObjects: true } }),
      },
      ...(secrets ? [keepSecrets] : []),
      { purpose: "Delete the old resource", command: `kubectl delete ${context.old} --cascade=orphan` },
    ],
    after: [],
  };
}

/** The Secrets are used as they are, so Gardener's annotations inside them would stop having an effect. */
function checkManifests(ref: Field, namespace: string, context: Context): void {
  const name = ref.at("name").value;
  const secret = context.objects("Secret").find(({ metadata }) =>
    metadata.name === name && metadata.namespace === namespace
  );
  if (!secret) {
    return ref.drop(
      `the ${PREFIX}* annotations of its manifests are unchecked: add this Secret to the input`,
    );
  }
  for (const [key, object] of manifestsOf(secret)) {
    for (const [annotation, value] of Object.entries(object.metadata.annotations ?? {})) {
      const advice = annotation.startsWith(PREFIX) && ANNOTATION_ADVICE.get(annotation.slice(PREFIX.length));
      const replacement = advice && /^add (\S+):/.exec(advice)?.[1];
      if (!advice || value === "false" || (replacement && object.metadata.annotations?.[replacement])) {
        continue;
      }
      ref.drop(`key ${key}: ${describeRef(refOf(object))} has ${annotation}: ${advice}`);
    }
  }
}

function manifestsOf(secret: KubeObject): [key: string, object: KubeObject][] {
  return Object.entries(prepareObject(secret).data as Labels ?? {}).flatMap(([key, encoded]) =>
    readObjects(inflate(key, Buffer.from(encoded, "base64")), `${describeRef(refOf(secret))} key ${key}`)
      .map(({ object }): [string, KubeObject] => [key, object])
  );
}
