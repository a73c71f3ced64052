/** The objects that one content declares on one cluster, and the set operations that handover needs. Pure. */
import { matchesGlob } from "../../util/glob.ts";

/** One declared object. Each of `kind`, `namespace` and `name` may contain `*` for text that the hub cannot render. */
export interface Declaration {
  /** `Kind/namespace/name`. */
  pattern: string;
  kind: string;
  namespace: string;
  name: string;
  /** True only if the kind is known to be namespaced. Otherwise comparisons ignore `namespace`. */
  isNamespaced: boolean;
  /** Its annotations say that pruning must release it. */
  isOrphan: boolean;
  /** An agent without the `handover` capability releases it too. */
  isRetainedWithoutHandover: boolean;
}

export type DeclarationPair = readonly [own: Declaration, other: Declaration];

/** Reports whether some text can match both globs. For two wildcards it compares only prefixes and suffixes. */
function canGlobsOverlap(first: string, second: string): boolean {
  if (!first.includes("*")) return matchesGlob(second, first);
  if (!second.includes("*")) return matchesGlob(first, second);
  const [firstParts, secondParts] = [first.split("*"), second.split("*")];
  const [firstPrefix, secondPrefix] = [firstParts[0]!, secondParts[0]!];
  const [firstSuffix, secondSuffix] = [firstParts.at(-1)!, secondParts.at(-1)!];
  return (firstPrefix.startsWith(secondPrefix) || secondPrefix.startsWith(firstPrefix)) &&
    (firstSuffix.endsWith(secondSuffix) || secondSuffix.endsWith(firstSuffix));
}

function canBeSameObject(first: Declaration, second: Declaration): boolean {
  return canGlobsOverlap(first.kind, second.kind) && canGlobsOverlap(first.name, second.name) &&
    (!(first.isNamespaced || second.isNamespaced) || canGlobsOverlap(first.namespace, second.namespace));
}

/** Immutable. Results are memoized for each operand, because the clusters of a fleet share their sets. */
export class ObjectSet {
  readonly declarations: readonly Declaration[];
  readonly orphans: readonly Declaration[];
  readonly #patterns: ReadonlySet<string>;
  /** The key `*` holds every declaration whose name has a wildcard. */
  readonly #declarationsByName: ReadonlyMap<string, Declaration[]>;
  readonly #differences = new WeakMap<ObjectSet, ObjectSet>();
  readonly #overlaps = new WeakMap<ObjectSet, DeclarationPair[]>();

  constructor(declarations: readonly Declaration[]) {
    this.declarations = declarations;
    this.orphans = declarations.filter(({ isOrphan }) => isOrphan);
    this.#patterns = new Set(declarations.map(({ pattern }) => pattern));
    this.#declarationsByName = Map.groupBy(declarations, ({ name }) => name.includes("*") ? "*" : name);
  }

  get isEmpty(): boolean {
    return this.declarations.length === 0;
  }

  /** Reports whether this set has a declaration with exactly the pattern of `declaration`. */
  hasPattern(declaration: Declaration): boolean {
    return this.#patterns.has(declaration.pattern);
  }

  /** Returns the declarations of this set that can be the same object as `declaration`. */
  findMatches(declaration: Declaration): Declaration[] {
    const candidates = declaration.name.includes("*")
      ? this.declarations
      : [declaration.name, "*"].flatMap((name) => this.#declarationsByName.get(name) ?? []);
    return candidates.filter((candidate) => canBeSameObject(candidate, declaration));
  }

  /** Returns the declarations whose patterns `other` lacks. */
  subtractSet(other: ObjectSet): ObjectSet {
    return this.#differences.getOrInsertComputed(
      other,
      () => new ObjectSet(this.declarations.filter((declaration) => !other.hasPattern(declaration))),
    );
  }

  /** Returns each pair of a declaration of this set and one of `other` that can be the same object. */
  listOverlaps(other: ObjectSet): readonly DeclarationPair[] {
    return this.#overlaps.getOrInsertComputed(
      other,
      () => this.declarations.flatMap((own) => other.findMatches(own).map((match) => [own, match] as const)),
    );
  }
}

export const NO_OBJECTS: ObjectSet = new ObjectSet([]);

/** Stands for content that the hub does not store. */
export const UNKNOWN_OBJECTS: ObjectSet = new ObjectSet([{
  pattern: "*/*/*",
  kind: "*",
  namespace: "*",
  name: "*",
  isNamespaced: false,
  isOrphan: false,
  isRetainedWithoutHandover: false,
}]);
