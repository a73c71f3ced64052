/** How an object proves whose it is. */
import { describeRef, groupKindOf, type Labels, type ObjectMeta, type ObjectRef } from "../api/object.ts";
import { digest } from "../util/digest.ts";

export const OWNER_LABEL = "farspoke.io/owner";

export const OWNERSHIP = {
  /** A `Stamp`. It is one annotation, since each costs the API server 3% of a small write. */
  ownedBy: "farspoke.io/owned-by",
  /** On an object that was adopted: `Own`, or `Share`, which is never deleted. */
  adopted: "farspoke.io/adopted",
  /** On a released object: see `formatReleaseMark`. */
  released: "farspoke.io/released",
} as const;

/** Undefined for an object that its owner created. */
export type Adoption = "Own" | "Share" | undefined;

export interface Owner {
  id: string;
  description: string;
}

/** `origin` tells this cluster's owners from owners with the same name on a cluster that they push to. */
export function createOwner(ref: ObjectRef, origin: string = ""): Owner {
  const description = describeRef(ref);
  return { id: digest(`${origin} ${description}`), description };
}

/** Covers the object's own identity, so ownership metadata copied from another object proves nothing. */
export function computeMark(ownerId: string, ref: ObjectRef): string {
  return digest(`${ownerId} ${groupKindOf(ref)} ${ref.namespace ?? ""} ${ref.name}`);
}

export interface Stamp {
  /** As people read it, such as `Bundle/team/app`. */
  owner: string;
  mark: string;
  /** A digest of the desired object as last applied. */
  applied?: string;
  /** On a copy: its source. */
  copyOf?: string;
}

const STAMP = /^(\S+) mark=(\w+)(?: applied=(\w+))?(?: copy-of=(.+))?$/s;

export function formatStamp({ owner, mark, applied, copyOf }: Stamp): string {
  return `${owner} mark=${mark}${applied ? ` applied=${applied}` : ""}${copyOf ? ` copy-of=${copyOf}` : ""}`;
}

/** Parses the `owned-by` annotation. Only `findProvenOwner` tells whether that is true. */
export function parseStamp({ annotations }: ObjectMeta): Stamp | undefined {
  const match = STAMP.exec(annotations?.[OWNERSHIP.ownedBy] ?? "");
  return match ? { owner: match[1]!, mark: match[2]!, applied: match[3], copyOf: match[4] } : undefined;
}

/** The id of the owner that the object's label names, if its mark is valid. */
export function findProvenOwner(
  ref: ObjectRef,
  metadata: ObjectMeta,
  stamp: Stamp | undefined = parseStamp(metadata),
): string | undefined {
  const claimed = metadata.labels?.[OWNER_LABEL];
  return claimed && stamp?.mark === computeMark(claimed, ref) ? claimed : undefined;
}

const RESERVED = new Set<string>([OWNER_LABEL, ...Object.values(OWNERSHIP)]);

/** Labels or annotations less those that only the engine may set. */
export function omitOwnershipKeys(entries: Labels = {}): Labels {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !RESERVED.has(key)));
}

/** Returns the value of the `released` annotation, which proves who released the object and on which terms. */
export function formatReleaseMark(ownerId: string, ref: ObjectRef, adoption: Adoption): string {
  return `${computeMark(ownerId, ref)}${adoption ? `-${adoption}` : ""} by=${ownerId}`;
}

/**
 * Verifies the `released` annotation of an object.
 * @param candidateIds The owners to try for a mark that does not name its owner, as release 0.1.0 wrote it.
 * @returns undefined if there is no mark, or if it was copied from another object.
 */
export function parseReleaseMark(
  ref: ObjectRef,
  { annotations }: ObjectMeta,
  candidateIds: Iterable<string>,
): { ownerId: string; adoption: Adoption } | undefined {
  const match = /^(\w+)(?:-(Own|Share))?(?: by=(\w+))?$/.exec(annotations?.[OWNERSHIP.released] ?? "");
  if (!match) return undefined;
  const [, mark, adoption, namedId] = match;
  const ownerId = (namedId ? [namedId] : [...candidateIds]).find((id) => computeMark(id, ref) === mark);
  return ownerId ? { ownerId, adoption: adoption as Adoption } : undefined;
}

/** Returns a memoized function that salts a content digest. Each result begins with `computeSaltTag(salt)`. */
export function createDigestSalter(salt: string): (contentDigest: string) => string {
  const tag = computeSaltTag(salt);
  const results = new Map<string, string>();
  return (contentDigest) => {
    let salted = results.get(contentDigest);
    if (!salted) results.set(contentDigest, salted = tag + digest(salt + contentDigest).slice(8));
    return salted;
  };
}

/** Returns a prefix that only someone who has seen one of the owner's objects can know. */
export function computeSaltTag(salt: string): string {
  return digest(salt).slice(0, 8);
}
