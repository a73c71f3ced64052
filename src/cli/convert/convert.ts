/** Turns other projects' resources into Farspoke's, and says in which order to make the change. */
import { objectMeta } from "../../api/fields.ts";
import { ANNOTATION } from "../../api/names.ts";
import { describeRef, groupKindOf, type KubeObject, type Labels, refOf } from "../../api/object.ts";
import { ManifestError } from "../../manifest/errors.ts";
import type { SourcedObject } from "../../manifest/read.ts";
import { validate } from "../../manifest/validate.ts";
import { CliError } from "../frame/errors.ts";
import { fromGlobalTenantResource, fromTenantResource } from "./capsule.ts";
import { fromClusterProvider } from "./config-butler.ts";
import type { Context, Conversion, Converter, Step } from "./converter.ts";
import { fromClusterExternalSecret, fromClusterPushSecret } from "./external-secrets.ts";
import { Field, type Note } from "./field.ts";
import { fromManagedResource } from "./gardener.ts";

const CONVERTERS = new Map<string, Converter>([
  ["ClusterExternalSecret.external-secrets.io", fromClusterExternalSecret],
  ["ClusterPushSecret.external-secrets.io", fromClusterPushSecret],
  ["TenantResource.capsule.clastix.io", fromTenantResource],
  ["GlobalTenantResource.capsule.clastix.io", fromGlobalTenantResource],
  ["ManagedResource.resources.gardener.cloud", fromManagedResource],
  ["ClusterProvider.configbutler.ai", fromClusterProvider],
]);

/** Kinds that inform a conversion, and are not converted themselves. */
const CONSULTED = new Set(["Secret", "Tenant.capsule.clastix.io", "ClusterSecretStore.external-secrets.io"]);

/** Marks of the tool that deployed the old resource, which might prune the new one for bearing them. */
const DEPLOYER_MARK =
  /^([^/]*\.)?(helm\.sh|fluxcd\.io|argoproj\.io|gardener\.cloud|applyset\.kubernetes\.io)\/|^app\.kubernetes\.io\/(managed-by|instance)$/;

/** What the steps call the file that the output was saved to. */
export const OUTPUT_FILE = "converted.yaml";

export interface Migration {
  items: KubeObject[];
  notes: Note[];
  steps: Step[];
}

export function convert(input: SourcedObject[]): Migration {
  const byKind = Map.groupBy(input.map(({ object }) => object), groupKindOf);
  if (![...CONVERTERS.keys()].some((kind) => byKind.has(kind))) {
    throw new CliError(
      "The input holds nothing to convert",
      `The kinds are ${[...CONVERTERS.keys()].join(", ")}.`,
    );
  }
  const notes: Note[] = [];
  const converted = new Map<string, Conversion & { item: KubeObject }>();

  for (const from of input) {
    const groupKind = groupKindOf(from.object);
    const root = Field.of(from, notes);
    const converter = CONVERTERS.get(groupKind);
    if (!converter) {
      if (!CONSULTED.has(groupKind)) root.at("kind").drop("not a kind that can be converted");
      continue;
    }
    const { name, namespace } = root.at("metadata").require(objectMeta);
    const old = kubectlName({ ...from.object, metadata: { name, namespace } });
    const context: Context = { old, objects: (kind) => byKind.get(kind) ?? [] };
    const conversion = converter(root, context);
    const item = conversion && assemble(root, conversion, name, namespace);
    if (!item) continue;
    const key = describeRef(refOf(item));
    if (converted.has(key)) {
      root.at("metadata", "name").drop(`not converted: the output has a ${key} already`);
    } else converted.set(key, { ...conversion, item });
  }

  const all = [...converted.values()];
  const waits = all.filter(({ spec }) => !spec.suspend).map(({ item }) => ({
    purpose: `Wait until ${describeRef(refOf(item))} is Ready, and go no further if it is not`,
    command: `kubectl wait --for=condition=Ready --timeout=5m ${kubectlName(item)}`,
  }));
  const steps = all.length === 0 ? [] : [
    {
      purpose: "Check that the cluster takes the output",
      command: `kubectl apply --dry-run=server -f ${OUTPUT_FILE}`,
    },
    ...all.flatMap(({ before }) => before),
    { purpose: "Apply the output", command: `kubectl apply -f ${OUTPUT_FILE}` },
    ...waits,
    ...all.flatMap(({ after }) => after),
  ];
  return { items: all.map(({ item }) => item), notes, steps };
}

function kubectlName(object: KubeObject): string {
  const { name, namespace } = object.metadata;
  return `${namespace ? `-n ${namespace} ` : ""}${groupKindOf(object).toLowerCase()} ${name}`;
}

function assemble(
  root: Field,
  { kind, spec }: Conversion,
  name: string,
  namespace?: string,
): KubeObject | undefined {
  for (const field of ["apiVersion", "kind", "status"]) root.at(field).accept();
  root.dropTheRest();
  const metadata = {
    name,
    namespace: kind.namespaced ? namespace : undefined,
    labels: ownMetadata(root.at("metadata", "labels")),
    annotations: ownMetadata(root.at("metadata", "annotations")),
  };
  const item: KubeObject = JSON.parse(
    JSON.stringify({ apiVersion: kind.apiVersion, kind: kind.kind, metadata, spec }),
  );
  try {
    validate(kind.spec, item.spec, undefined, ["spec"]);
    return item;
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    return root.at("spec").drop(`not converted: as a ${kind.kind}, ${error.message}`);
  }
}

function ownMetadata(field: Field): Labels | undefined {
  const kept = Object.entries(field.value as Labels ?? {}).filter(([key]) => {
    if (DEPLOYER_MARK.test(key)) {
      return field.at(key).check("left out, since it marks the old resource for another tool");
    }
    return key !== ANNOTATION.lastApplied;
  });
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
