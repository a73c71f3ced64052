/** The items that a Bundle's Secrets hold. */
import { Buffer } from "node:buffer";
import * as v from "valibot";
import { exactlyOneOf } from "../../api/fields.ts";
import { describeRef, refOf, SECRET } from "../../api/object.ts";
import { embeddedObject, forEachNeedsTemplate, resourceFields, type ResourceItem } from "../../api/owner.ts";
import { DELIVERY_PART_KEY, DELIVERY_PART_TYPE } from "../../api/scope.ts";
import { ReconcileError } from "../../apply/failure.ts";
import { inPool } from "../../util/pool.ts";
import { type Locator, ManifestError } from "../../manifest/errors.ts";
import { inflate, inflatedName } from "../../manifest/inflate.ts";
import { MAX_INPUT_BYTES } from "../../manifest/limits.ts";
import { readObjects } from "../../manifest/read.ts";
import { validate } from "../../manifest/validate.ts";
import { breather } from "../owner/breather.ts";
import type { Secret } from "../owner/scope.ts";
import type { Reader } from "../runner/inputs.ts";

/** One key is parsed in one go, and must not hold up the Lease. */
const MAX_KEY_BYTES = 16 * 2 ** 20;

const deliveredItem = v.pipe(
  v.string(),
  v.parseJson(undefined, "is not JSON"),
  v.strictObject({ ...resourceFields, manifest: v.optional(embeddedObject) }),
  exactlyOneOf("manifest", "template"),
  forEachNeedsTemplate(),
);

export interface LocatedItem {
  item: ResourceItem;
  locate: Locator;
  /** Someone chose to keep it in a Secret, so any of its values may be one. */
  secret?: boolean;
}

/** Every item, or a throw: never some of them. */
export async function readSecretItems(
  names: string[],
  namespace: string,
  reader: Reader,
): Promise<LocatedItem[]> {
  const held = new Map<string, { secret: Secret; keys: [string, Uint8Array][] }>();
  let room = MAX_INPUT_BYTES;
  await inPool(new Set(names), async (name) => {
    const secret = await reader.get<Secret>({ ...SECRET, namespace, name });
    if (!secret) return;
    const keys = Object.entries(secret.data ?? {}).map(([key, value]): [string, Uint8Array] => {
      const bytes = inflate(
        sourceName(secret, key),
        Buffer.from(value, "base64"),
        Math.min(room, MAX_KEY_BYTES),
      );
      room -= bytes.length * names.filter((other) => other === name).length;
      return [key, bytes];
    });
    held.set(name, { secret: { ...secret, data: undefined }, keys });
  });
  if (room < 0) {
    throw new ReconcileError("LimitExceeded", `spec.secretRefs hold more than ${MAX_INPUT_BYTES} bytes`);
  }

  const items: LocatedItem[][] = [];
  const parts: Uint8Array[] = [];
  const breathe = breather();
  for (const name of names) {
    const { secret, keys } = held.get(name) ?? missing(namespace, name);
    if (secret.type === DELIVERY_PART_TYPE) {
      parts.push(keys.find(([key]) => key === DELIVERY_PART_KEY)?.[1] ?? empty(secret));
      continue;
    }
    if (keys.length === 0) empty(secret);
    for (const [key, bytes] of keys) {
      items.push(itemsOfKey(sourceName(secret, key), bytes));
      await breathe();
    }
    if (items.slice(-keys.length).every(({ length }) => length === 0)) empty(secret);
  }
  return [...items.flat(), ...itemsOfDelivery(parts)];
}

function sourceName(secret: Secret, key: string): string {
  return `${describeRef(refOf(secret))}, key ${key}`;
}

function missing(namespace: string, name: string): never {
  throw new ReconcileError(
    "SecretNotFound",
    `${describeRef({ kind: "Secret", namespace, name })} does not exist`,
  );
}

/** More likely a failed `helm template` than a wish to delete everything. */
function empty(secret: Secret): never {
  const source = describeRef(refOf(secret));
  throw new ManifestError("holds no objects: to prune what it held, take it out of secretRefs", { source });
}

function itemsOfKey(source: string, bytes: Uint8Array): LocatedItem[] {
  const field = /\.tmpl\.(ya?ml|json)$/.test(inflatedName(source)) ? "template" : "manifest";
  return readObjects(bytes, source).map(({ object, lineOf }) => ({
    item: { [field]: object },
    secret: true,
    locate: ([, ...path]) => ({ source, line: lineOf(path), path }),
  }));
}

function itemsOfDelivery(parts: Uint8Array[]): LocatedItem[] {
  return Buffer.concat(parts).toString().split("\n").filter(Boolean).map((line, index) => ({
    item: validate(deliveredItem, line, `the Placement's spec.resources[${index}]`),
    locate: (path) => ({ source: "the Placement", path: ["spec", "resources", index, ...path] }),
  }));
}
