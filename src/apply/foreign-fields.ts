/** Finds the fields that someone has added to a managed object. They are reported, not removed. Pure. */
import type { ManagedFieldsEntry, ObjectMeta } from "../api/object.ts";
import { FIELD_MANAGER } from "../kube/client.ts";
import { type FieldSet, subtractFieldSets } from "./managed-fields.ts";

const MAX_FIELD_COUNT = 5;
const MAX_MANAGER_COUNT = 3;
const MAX_PATH_LENGTH = 200;

/** Kubernetes' own controllers, which fill in fields such as a claim's `volumeName`. */
const SYSTEM_MANAGER = /^(kube-[a-z-]+|kubelet|k3s|clusterrole-aggregation-controller)$/;
/** The tools that create objects. Their entries also hold every field that the server defaulted. */
const CREATING_MANAGER = /^(kubectl-create|kubectl-client-side-apply|before-first-apply|helm)$/;
/** Fields that are meant to be set by others. */
const DELEGATED_FIELDS = new Set(["f:caBundle", "f:kubectl.kubernetes.io/restartedAt"]);

export interface ForeignFields {
  manager: string;
  /** The first paths, such as `spec.template.spec.containers[name=app].command`. They hold no values. */
  fields: string[];
}

/**
 * Returns the fields outside `metadata` and `status` that other managers hold and we do not; undefined for none.
 * @param isAdopted Whether another tool created the object.
 */
export function findForeignFields(
  { managedFields = [] }: ObjectMeta,
  appliedFields: FieldSet,
  isAdopted: boolean,
): ForeignFields[] | undefined {
  const isForeignEntry = ({ manager, subresource }: ManagedFieldsEntry): boolean =>
    !subresource && !manager.startsWith(FIELD_MANAGER) && !SYSTEM_MANAGER.test(manager) &&
    !(isAdopted && CREATING_MANAGER.test(manager));
  const found = managedFields.filter(isForeignEntry).flatMap(({ manager, fieldsV1 = {} }) => {
    const { "f:metadata": _metadata, "f:status": _status, ...body } = fieldsV1;
    const fields = listPaths(subtractFieldSets(body, appliedFields), appliedFields, "").take(MAX_FIELD_COUNT);
    return { manager, fields: fields.map((path) => path.slice(1, MAX_PATH_LENGTH)).toArray() };
  }).filter(({ fields }) => fields.length > 0);
  return found.length > 0 ? found.slice(0, MAX_MANAGER_COUNT) : undefined;
}

/** Yields the path of each leaf, and of each list item that we do not declare. */
function* listPaths(fields: FieldSet, applied: FieldSet | undefined, prefix: string): Generator<string> {
  for (const [key, children] of Object.entries(fields) as [string, FieldSet][]) {
    if (key === "." || DELEGATED_FIELDS.has(key)) continue;
    const path = prefix + formatPathElement(key);
    const appliedChildren = applied?.[key] as FieldSet | undefined;
    const isLeaf = Object.keys(children).length === 0 || (key.startsWith("k:") && !appliedChildren);
    if (isLeaf) yield path;
    else yield* listPaths(children, appliedChildren, path);
  }
}

function formatPathElement(key: string): string {
  if (key.startsWith("f:")) return `.${key.slice(2)}`;
  // The other kinds of element identify an item of a set by its value.
  if (!key.startsWith("k:")) return "[]";
  return `[${Object.entries(JSON.parse(key.slice(2))).map(([name, value]) => `${name}=${value}`).join(",")}]`;
}
