/** External Secrets' ClusterExternalSecret and ClusterPushSecret, which put one resource into many namespaces. */
import * as v from "valibot";
import { annotations, anyMap, dnsLabel, dnsSubdomain, labels } from "../../api/fields.ts";
import { CLUSTER_FANOUT } from "../../api/kinds.ts";
import type { LabelSelector } from "../../api/selector.ts";
import {
  type Context,
  type Conversion,
  mergePatch,
  TAKE_OVER,
  takeResyncPeriod,
  takeSelector,
} from "./converter.ts";
import { plainCopy } from "./external-secrets-copy.ts";
import type { Field } from "./field.ts";

export function fromClusterPushSecret(root: Field, context: Context): Conversion | undefined {
  const reach = takeReach(root.at("spec"));
  return reach && stamping(root, "PushSecret", reach, context);
}

export function fromClusterExternalSecret(root: Field, context: Context): Conversion | undefined {
  const spec = root.at("spec");
  const reach = takeReach(spec);
  const source = reach && plainCopy(spec.at("externalSecretSpec"), context);
  if (!source) return reach && stamping(root, "ExternalSecret", reach, context);

  const name = spec.at("externalSecretSpec", "target", "name").take(dnsSubdomain) ??
    spec.at("externalSecretName").take(dnsSubdomain) ?? root.at("metadata", "name").require(dnsSubdomain);
  spec.at("externalSecretName").accept();
  spec.at("externalSecretSpec").accept();
  spec.at("externalSecretSpec").check(
    "becomes a copy, which needs no External Secrets. A copy has its source's type; one of another type is recreated",
  );
  const commonMetadata = takeMetadata(spec.at("externalSecretMetadata"));
  const copy = { ...source, as: name === source.name ? undefined : name };
  const orphan = {
    spec: { externalSecretSpec: { target: { creationPolicy: "Orphan", deletionPolicy: "Retain" } } },
  };
  const owners = "custom-columns=NAMESPACE:.metadata.namespace,OWNER:.metadata.ownerReferences[*].kind";
  return {
    kind: CLUSTER_FANOUT,
    spec: { ...reach, resources: [{ copy }], commonMetadata, ...TAKE_OVER },
    before: [
      { purpose: "Have External Secrets let go of the Secrets", command: mergePatch(context.old, orphan) },
      {
        purpose: "Check that none of them has an owner any more",
        command: `kubectl get secrets -A --field-selector metadata.name=${name} -o '${owners}'`,
      },
      { purpose: "Delete the old resource", command: `kubectl delete ${context.old}` },
    ],
    after: [],
  };
}

/** A ClusterFanout of the same namespaced resource. */
function stamping(
  root: Field,
  kind: "PushSecret" | "ExternalSecret",
  reach: object,
  { old }: Context,
): Conversion {
  const field = (suffix: string): Field => root.at("spec", kind[0]!.toLowerCase() + kind.slice(1) + suffix);
  const name = field("Name").take(dnsSubdomain) ?? root.at("metadata", "name").require(dnsSubdomain);
  const manifest = {
    apiVersion: root.at("apiVersion").value,
    kind,
    metadata: { name, ...takeMetadata(field("Metadata")) },
    spec: field("Spec").require(anyMap),
  };
  field("Spec").check(`Farspoke keeps the ${kind}s; External Secrets must go on running to act on them`);
  return {
    kind: CLUSTER_FANOUT,
    spec: { ...reach, resources: [{ manifest }], ...TAKE_OVER },
    before: [],
    // Not sooner: deleting it deletes whatever it still owns.
    after: [{ purpose: "Delete the old resource, which now owns nothing", command: `kubectl delete ${old}` }],
  };
}

function takeMetadata(field: Field): object | undefined {
  if (field.isBlank) return undefined;
  return { labels: field.at("labels").take(labels), annotations: field.at("annotations").take(annotations) };
}

function takeReach(spec: Field): object | undefined {
  const fields = [spec.at("namespaceSelector"), ...spec.at("namespaceSelectors").items()];
  const selectors = fields.flatMap((field) => takeSelector(field) ?? []);
  const names = spec.at("namespaces").take(v.array(dnsLabel)) ?? [];
  if (names.length > 0) {
    const byName = { key: "kubernetes.io/metadata.name", operator: "In", values: names } as const;
    selectors.push({ matchExpressions: [byName] } satisfies LabelSelector);
  }
  if (selectors.length === 0) {
    return spec.at("namespaceSelectors").drop("not converted: it selects no namespace");
  }
  const resyncPeriod = takeResyncPeriod(spec.at("refreshTime"));
  if (!selectors.includes("everything")) return { namespaceSelectors: selectors, resyncPeriod };
  spec.at("namespaceSelectors").check("an empty selector became allNamespaces: true");
  return { allNamespaces: true, resyncPeriod };
}
