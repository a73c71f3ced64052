/**
 * Applies generated sequences of edits with kubectl or Helm in one namespace and with Bundles in another, and
 * compares the objects after each step. `differential/oracle.ts` lists the exceptions.
 *
 * | Variable            | Default  | Meaning                                                          |
 * | ------------------- | -------- | ---------------------------------------------------------------- |
 * | `PARITY_SEED`       | `1`      | The first seed. Each generates every manifest edit               |
 * | `PARITY_SEED_COUNT` | `1`      | How many consecutive seeds to run, each on a cluster of its own  |
 * | `PARITY_EDIT_COUNT` | `4`      | The number of edits in a sequence                                |
 * | `PARITY_OBJECT`     |          | Runs only the sequence of the object with this name              |
 * | `PARITY_CANDIDATE`  | `Bundle` | `kubectl` replaces the Bundles with kubectl, to test the harness |
 */
import assert from "node:assert/strict";
import process from "node:process";
import * as v from "valibot";
import { Random } from "../chaos/random.ts";
import { startSite } from "../support/site.ts";
import { formatMismatches, formatSummary } from "./differential/report.ts";
import { runSequences } from "./differential/runner.ts";
import { generateSequences } from "./differential/sequences.ts";

const defineCount = (name: string, defaultValue: number) =>
  v.optional(
    v.pipe(v.string(), v.regex(/^[1-9]\d*$/, `${name} must be a positive integer`), v.transform(Number)),
    String(defaultValue),
  );

const options = v.parse(
  v.object({
    PARITY_SEED: defineCount("PARITY_SEED", 1),
    PARITY_SEED_COUNT: defineCount("PARITY_SEED_COUNT", 1),
    PARITY_EDIT_COUNT: defineCount("PARITY_EDIT_COUNT", 4),
    PARITY_OBJECT: v.optional(v.string()),
    PARITY_CANDIDATE: v.optional(
      v.picklist(["Bundle", "kubectl"], "PARITY_CANDIDATE must be Bundle or kubectl"),
      "Bundle",
    ),
  }),
  { ...process.env },
);

for (let offset = 0; offset < options.PARITY_SEED_COUNT; offset++) {
  const seed = String(options.PARITY_SEED + offset);

  Deno.test(`${options.PARITY_CANDIDATE} stores the same objects as kubectl and Helm, seed ${seed}`, async () => {
    const sequences = generateSequences(new Random(seed), options.PARITY_EDIT_COUNT)
      .filter(({ name }) => name === (options.PARITY_OBJECT ?? name));
    assert.ok(sequences.length > 0, `Seed ${seed} has no object PARITY_OBJECT=${options.PARITY_OBJECT}`);
    await using testCluster = await startSite({ audit: false });
    const runs = await runSequences(testCluster, sequences, options.PARITY_CANDIDATE);

    const summary = `Seed ${seed}, PARITY_EDIT_COUNT=${options.PARITY_EDIT_COUNT}: ${formatSummary(runs)}`;
    console.log(summary);
    const mismatches = formatMismatches(seed, runs);
    assert.ok(mismatches === "", `${summary}\n\n${mismatches}\n`);
  });
}
