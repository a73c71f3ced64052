/** Rewrites input that `kubectl apply` accepts and server-side apply refuses or mishandles. Pure. */
import { Buffer } from "node:buffer";
import { groupKindOf, isRecord, type ObjectType } from "../api/object.ts";
import { ManifestError } from "../manifest/errors.ts";
import { isRawNumber, parseExactly } from "../manifest/exact-json.ts";
import { getPodTemplate, isWorkload, listContainers } from "../manifest/pod-spec.ts";
import { getPath, getRecords } from "../util/get-path.ts";
import { CRD_GROUP_KIND, isBuiltIn } from "./order.ts";

type Fields = Record<string, unknown>;

/** In these maps the API server reads null as the empty string. */
const STRING_MAPS = new Set(["data", "labels", "annotations", "matchLabels", "nodeSelector", "parameters"]);

/**
 * Returns `body` if it needs no change, else a normalized copy.
 * @param json The serialized fields of `body`, which are only searched.
 * @throws ManifestError for duplicates that cannot be merged.
 */
export function normalizeBody<Body extends ObjectType>(body: Body, json: string): Body {
  const hasBlankProtocol = /"protocol":(""|null)/.test(json);
  const copyBody = (): Body => parseExactly(JSON.stringify(body)) as Body;
  if (!isBuiltIn(body)) return hasBlankProtocol ? deleteBlankProtocols(copyBody(), [null]) : body;
  const isCrd = groupKindOf(body) === CRD_GROUP_KIND;
  // A schema's `default` and `enum` may hold null as a value.
  const hasNulls = !isCrd && json.includes(":null");
  if (!hasNulls && !isWorkload(body) && !hasBlankProtocol && !json.includes('"caBundle":')) return body;
  const copy = copyBody();
  if (hasNulls) deleteNulls(copy);
  if (hasBlankProtocol && !isCrd) deleteBlankProtocols(copy, [""]);
  deletePlaceholderCaBundles(copy);
  mergeDuplicateItems(getPodTemplate(copy));
  return copy;
}

/** An applied null would make us the owner of a field that the manifest leaves unset. */
function deleteNulls(value: unknown): void {
  if (Array.isArray(value)) return value.forEach(deleteNulls);
  if (!isRecord(value) || isRawNumber(value)) return;
  for (const [key, child] of Object.entries(value)) {
    if (child === null) delete value[key];
    else if (!STRING_MAPS.has(key)) deleteNulls(child);
  }
}

/** A `caBundle` without a certificate is a placeholder. It is not applied, so the value that an injector writes stays. */
function deletePlaceholderCaBundles(body: ObjectType): void {
  const clientConfigs = [
    ...getRecords(body, "webhooks").map(({ clientConfig }) => clientConfig),
    getPath(body, "spec", "conversion", "webhook", "clientConfig"),
    body.kind === "APIService" ? getPath(body, "spec") : undefined,
  ];
  for (const config of clientConfigs.filter(isRecord)) {
    const pem = Buffer.from(String(config.caBundle ?? ""), "base64").toString();
    if (!pem.includes("-----BEGIN")) delete config.caBundle;
  }
}

/** A port's `protocol` is a merge key. The server stores a blank one as TCP, so the next apply would add the port again. */
function deleteBlankProtocols<T>(value: T, blankValues: unknown[]): T {
  if (typeof value !== "object" || value === null) return value;
  for (const child of Object.values(value)) {
    if (Array.isArray(value) && isRecord(child) && blankValues.includes(child.protocol)) {
      delete child.protocol;
    }
    deleteBlankProtocols(child, blankValues);
  }
  return value;
}

/** Server-side apply refuses two list items with one merge key. The result has the same effect on the pod. */
function mergeDuplicateItems(template: Fields | undefined): void {
  if (!isRecord(template?.spec)) return;
  mergeByKey(template.spec, "imagePullSecrets", "name", (first) => first);
  mergeByKey(template.spec, "hostAliases", "ip", (first, second) => ({
    ...first,
    hostnames: [first.hostnames ?? [], second.hostnames ?? []].flat(),
  }));
  for (const container of listContainers(template)) {
    mergeEnvironment(container);
    disambiguatePorts(container);
  }
}

function mergeByKey(
  parent: Fields,
  list: string,
  key: string,
  merge: (a: Fields, b: Fields) => Fields,
): void {
  const items = getRecords(parent, list);
  const groups = Map.groupBy(items, (item) => item[key]);
  if (groups.size < items.length) parent[list] = [...groups.values()].map((group) => group.reduce(merge));
}

/** The last entry of a name wins, and `$(NAME)` in an entry up to that one expands to the earlier value. */
function mergeEnvironment(container: Fields): void {
  const entries = getRecords(container, "env");
  const lastIndexes = new Map(entries.map(({ name }, index) => [name, index]));
  if (lastIndexes.size === entries.length) return;
  const shadowed = new Map<unknown, Fields>();
  container.env = entries.flatMap((entry, index) => {
    if (typeof entry.value === "string") {
      entry.value = entry.value.replace(/\$\$|\$\(([^)]+)\)/g, (reference, name?: string) => {
        const earlier = shadowed.get(name);
        if (!earlier?.valueFrom) return earlier ? String(earlier.value ?? "") : reference;
        throw new ManifestError(
          `container ${container.name} sets the variable ${name} twice and reads the first value, ` +
            "which has valueFrom: give that entry another name",
        );
      });
    }
    const isLast = lastIndexes.get(entry.name) === index;
    if (isLast) shadowed.delete(entry.name);
    else shadowed.set(entry.name, entry);
    return isLast ? entry : [];
  });
}

/**
 * Keeps both names of a TCP port that is listed twice. An empty `protocol` is a distinct merge key, and the server
 * then defaults it to TCP. Items that add no name are dropped.
 */
function disambiguatePorts(container: Fields): void {
  const ports = getRecords(container, "ports");
  const groups = Map.groupBy(ports, ({ containerPort, protocol }) => `${containerPort}/${protocol || "TCP"}`);
  if (groups.size === ports.length) return;
  const retained = new Set([...groups].flatMap(([key, group]) => {
    const distinct = [...new Map(group.map((port) => [`${port.name} ${port.hostPort}`, port])).values()];
    if (distinct.length > (key.endsWith("/TCP") ? 2 : 1)) {
      throw new ManifestError(
        `container ${container.name} lists the port ${key} ${distinct.length} times with different names or ` +
          "host ports: remove one of these items",
      );
    }
    if (distinct[1]) distinct[1].protocol = "";
    return distinct;
  }));
  container.ports = ports.filter((port) => retained.has(port));
}
