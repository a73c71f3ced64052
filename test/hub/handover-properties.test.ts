/** Seeded property tests of the pure handover and retention decisions, against a model of plain name sets. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import * as v from "valibot";
import { compileObjectPatterns, handover, MAX_OBJECT_PATTERN_COUNT } from "../../src/api/handover.ts";
import {
  decideDeleteAfter,
  decideOrphan,
  decideRelease,
  decideTake,
  type PlacementObjects,
} from "../../src/hub/handover/decide.ts";
import { compileDeclarations } from "../../src/hub/handover/declarations.ts";
import type { ObjectSet } from "../../src/hub/handover/object-set.ts";
import { summarizeContent } from "../../src/hub/handover/summary.ts";
import {
  KEPT_REVISIONS,
  MAX_LAGGING_REVISION_COUNT,
  selectEvictedRevisions,
} from "../../src/hub/rollout/retention.ts";
import type { Revision, Target } from "../../src/hub/store/records.ts";
import { Vault } from "../../src/hub/store/vault.ts";
import { normalizePatterns } from "../../src/link/pattern-limits.ts";
import type { ResourceItem } from "../../src/api/owner.ts";
import { createItem, createTemplate, KEEP } from "./handover-fixtures.ts";

const OPTIONS = { seed: 20_270_106, numRuns: 300 };
const NAMES = ["a-1", "a-2", "b-1", "b-2"];
const vault = new Vault("a key of the tests, long enough to be one");

/** For each declared ConfigMap name, whether its policy is Orphan. */
type Model = Partial<Record<string, boolean>>;

const model: fc.Arbitrary<Model> = fc.dictionary(fc.constantFrom(...NAMES), fc.boolean());
/** Oldest first. The last is both assigned and newest. */
const history: fc.Arbitrary<Model[]> = fc.array(model, { minLength: 2, maxLength: 5 });

/** With `usesLookups`, the hub can render only the prefix of each name. */
function createItems(content: Model, usesLookups: boolean = false): ResourceItem[] {
  return Object.entries(content).map(([name, isOrphan]) =>
    usesLookups
      ? createTemplate(`${name[0]}-\${{ lookups.suffix }}`)
      : createItem(name, isOrphan ? KEEP : undefined)
  );
}

function createObjects(name: string, contents: Model[], usesLookups: boolean = false): PlacementObjects {
  const sets: ObjectSet[] = contents.map((content) =>
    compileDeclarations({}, createItems(content, usesLookups)).render()
  );
  const history = sets.map((objects, index) => ({ objects, isReported: index === 0 }));
  return { name, history, applied: sets[0]!, assigned: sets.at(-1)!, newest: sets.at(-1)! };
}

/** Returns the names that `patterns` match at the agent. */
function matchNames(patterns: string[] | undefined): string[] {
  const isMatch = compileObjectPatterns(patterns);
  return NAMES.filter((name) => isMatch({ kind: "ConfigMap", namespace: "default", name }));
}

function listDroppedNames(contents: Model[]): string[] {
  return NAMES.filter((name) => contents.some((content) => name in content) && !(name in contents.at(-1)!));
}

function listOrphanedNames(contents: Model[]): string[] {
  return listDroppedNames(contents).filter((name) => contents.findLast((content) => name in content)![name]);
}

Deno.test("release and take list exactly the objects that one Placement drops and the other declares", () => {
  fc.assert(
    fc.property(history, history, (first, second) => {
      const [source, destination] = [createObjects("source", first), createObjects("destination", second)];
      const expected = listDroppedNames(first).filter((name) => name in second.at(-1)!);
      const release = decideRelease(source, [destination]);
      assert.deepEqual(matchNames(release.entries), expected);
      assert.equal(release.isRequired, expected.some((name) => name in first[0]!));
      assert.deepEqual(matchNames(decideTake(destination, [source]).entries?.[0]?.objects), expected);
    }),
    OPTIONS,
  );
});

Deno.test("wildcards never omit a release to their Placement, and never take a declared object", () => {
  fc.assert(
    fc.property(history, history, fc.boolean(), (first, second, sourceUsesLookups) => {
      const destination = createObjects("destination", second, true);
      const releasedNames = matchNames(decideRelease(createObjects("source", first), [destination]).entries);
      const movedNames = listDroppedNames(first).filter((name) => name in second.at(-1)!);
      assert.deepEqual(movedNames.filter((name) => !releasedNames.includes(name)), []);
      const { entries } = decideTake(destination, [createObjects("source", first, sourceUsesLookups)]);
      assert.deepEqual(matchNames(entries?.[0]?.objects).filter((name) => name in first.at(-1)!), []);
    }),
    OPTIONS,
  );
});

/** Appends a revision for each of `contents` for a cluster that has applied the first, and returns those kept. */
function retainContents(contents: Model[]): Model[] {
  const applied = { serial: 1, revision: 1 };
  const target = {
    assigned: { ...applied, delivery: {} },
    report: { applied, delivered: applied },
  } as Target;
  let revisions: Revision[] = [];
  for (const [index, content] of contents.entries()) {
    const summary = summarizeContent({}, createItems(content), vault);
    revisions.push({ number: index + 1, selectors: "all", summary } as Revision);
    const evicted = selectEvictedRevisions(revisions, undefined, [target]);
    revisions = revisions.filter((revision) => !evicted.includes(revision));
  }
  return revisions.map(({ number }) => contents[number - 1]!);
}

Deno.test("orphan lists the objects whose last appearance was Orphan, whichever revisions were evicted", () => {
  const runs = fc.array(fc.tuple(model, fc.integer({ min: 1, max: 4 })), { minLength: 1, maxLength: 8 });
  fc.assert(
    fc.property(runs, model, (repeatedContents, last) => {
      const contents = [...repeatedContents, [last, KEPT_REVISIONS] as const]
        .flatMap(([content, count]) => Array<Model>(count).fill(content));
      const { entries } = decideOrphan(createObjects("app", retainContents(contents)));
      assert.deepEqual(matchNames(entries), listOrphanedNames(contents));
    }),
    { ...OPTIONS, numRuns: 100 },
  );
});

Deno.test("the revisions kept for a lagging cluster are bounded, and include the one that it holds", () => {
  const contents = Array.from({ length: 200 }, (_, index): Model => ({ [`v${index}`]: true }));
  const retained = retainContents(contents);
  assert.deepEqual([retained.length, retained[0]], [
    KEPT_REVISIONS + MAX_LAGGING_REVISION_COUNT,
    contents[0],
  ]);
});

Deno.test("deleteAfter never forms a cycle", () => {
  const graph = fc.tuple(...NAMES.map(() => fc.subarray(NAMES)));
  fc.assert(
    fc.property(graph, (edges) => {
      const dependencies = new Map(NAMES.map((name, index) => [name, edges[index]!]));
      const remainingNames = new Set(NAMES);
      for (const name of NAMES.flatMap(() => NAMES)) {
        const awaitedNames = decideDeleteAfter(name, dependencies) ?? [];
        if (!awaitedNames.some((awaited) => remainingNames.has(awaited))) remainingNames.delete(name);
      }
      assert.deepEqual([...remainingNames], []);
    }),
    OPTIONS,
  );
});

Deno.test("a pattern list above the limit is widened to one that the schema accepts", () => {
  const patterns = Array.from({ length: MAX_OBJECT_PATTERN_COUNT + 1 }, (_, index) => `Secret/app/s${index}`);
  assert.deepEqual(v.parse(handover, { release: normalizePatterns(patterns) }), {
    release: ["Secret/app/*"],
  });
});
