/** Removes from a live object what must differ between two namespaces and two tools. */
import type { LiveObject } from "../../support/site.ts";
import type { Fields } from "../fixtures.ts";

const SERVER_METADATA = ["namespace", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

const OWNERSHIP_KEY =
  /^(farspoke\.io\/|meta\.helm\.sh\/|app\.kubernetes\.io\/managed-by$|kubectl\.kubernetes\.io\/last-applied-)/;

/** The API server's count of a DaemonSet's template changes, which is `generation` in another form. */
const TEMPLATE_GENERATION = "deprecated.daemonset.template.generation";

function deleteKeys(metadata: Fields | undefined, field: string, isDeleted: (key: string) => boolean): void {
  if (!metadata?.[field]) return;
  for (const key of Object.keys(metadata[field]).filter(isDeleted)) delete metadata[field][key];
  if (Object.keys(metadata[field]).length === 0) delete metadata[field];
}

/**
 * Replaces the UID, cluster IPs and node ports with aliases, so that a recreation or a reallocation on one
 * side only is still a difference.
 * @param aliases Maps the values seen in earlier versions of this object to their aliases. It is extended.
 */
export function normalizeObject(live: LiveObject, aliases: Map<string, string>): LiveObject {
  const { status: _status, ...object }: Fields = structuredClone(live);
  const { metadata, spec } = object;
  const currentIds = new Set<string>();

  function replaceWithAlias(parent: Fields, key: string, category: string): void {
    if (!parent[key] || parent[key] === "None") return;
    const id = `${category}/${parent[key]}`;
    const count = [...aliases.keys()].filter((other) => other.startsWith(`${category}/`)).length;
    currentIds.add(id);
    if (!aliases.has(id)) aliases.set(id, `<${category} ${count + 1}>`);
    parent[key] = aliases.get(id);
  }

  replaceWithAlias(metadata, "uid", "UID");
  if (object.kind === "Service") {
    replaceWithAlias(spec, "clusterIP", "IP");
    replaceWithAlias(spec.clusterIPs ?? [], "0", "IP");
    replaceWithAlias(spec, "healthCheckNodePort", "health check port");
    const ports: Fields[] = spec.ports ?? [];
    for (const port of ports.toSorted((a, b) => a.port - b.port)) {
      replaceWithAlias(port, "nodePort", "node port");
    }
  }
  // A released value may be allocated again by chance, and must then get a new alias.
  for (const [id, alias] of [...aliases].filter(([id]) => !currentIds.has(id))) {
    aliases.delete(id);
    aliases.set(`${id.split("/")[0]}/${alias}`, alias);
  }
  for (const field of SERVER_METADATA) delete metadata[field];
  deleteKeys(metadata, "labels", (key) => OWNERSHIP_KEY.test(key));
  deleteKeys(metadata, "annotations", (key) => OWNERSHIP_KEY.test(key) || key === TEMPLATE_GENERATION);
  const template = spec?.template ?? spec?.jobTemplate?.spec.template;
  deleteKeys(template?.metadata, "annotations", (key) => key === "farspoke.io/config-digest");
  return object as LiveObject;
}
