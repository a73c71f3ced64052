import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { Journal } from "../../src/agent/link/journal.ts";
import type { AckMessage, JournalMessage, JournalPosition, Problem } from "../../src/api/wire.ts";
import { admitJournal } from "../../src/link/journal-cursors.ts";
import { waitUntil } from "../support/wait-until.ts";
import { scratchDirectory } from "../support/process.ts";

const entry = (message: string) => ({ at: 0, type: "Normal" as const, reason: "Test", message });

async function record(journal: Journal, ...messages: string[]) {
  for (const message of messages) journal.record(entry(message));
  await Promise.resolve();
}

function batchesOf(journal: Journal): JournalMessage[] {
  const [batches, next] = [[] as JournalMessage[], journal.reader()];
  for (let batch; (batch = next());) batches.push(batch);
  return batches;
}

/** What a hub would show: each entry's message, and "gap". */
class Timeline {
  shown: string[] = [];
  #cursors: JournalPosition[] = [];

  take(batch: JournalMessage): AckMessage {
    const { cursors, entries, gap, ack } = admitJournal(this.#cursors, batch);
    this.#cursors = cursors;
    this.shown.push(
      ...gap ? ["gap"] : [],
      ...entries.map(({ reason, message }) => reason === "Test" ? message : reason),
    );
    return ack;
  }

  drain(journal: Journal): string[] {
    for (const batch of batchesOf(journal)) journal.acknowledge(this.take(batch));
    return this.shown;
  }
}

const STEPS = ["record", "record", "send", "arrive", "acknowledge", "cut", "restart", "old file"] as const;

for (const capacity of [1000, 5]) {
  Deno.test(`with room for ${capacity}, each entry arrives once and in order, or a gap stands for it (case 28)`, async () => {
    await using scratch = await scratchDirectory();
    let runs = 0;
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.tuple(fc.constantFrom(...STEPS), fc.nat(3)), { maxLength: 60, size: "max" }),
        async (steps) => {
          const directory = join(scratch.path, `${runs++}`);
          const open = () => new Journal(directory, { bounds: { entries: capacity, bytes: Infinity } });
          const timeline = new Timeline();
          const files: JournalMessage[][] = [];
          let [journal, total] = [open(), 0];
          let [next, up, down] = [journal.reader(), [] as JournalMessage[], [] as AckMessage[]];
          for (const [step, n] of steps) {
            if (step === "record") await record(journal, ...Array.from({ length: n }, () => `${total++}`));
            if (step === "send") up.push(...[next()].filter((batch) => batch !== undefined));
            if (step === "arrive" && up[0]) down.push(timeline.take(up.shift()!));
            if (step === "acknowledge" && down[0]) journal.acknowledge(down.shift()!);
            if (step === "restart") journal = (journal.close(), open());
            if (step === "restart" || step === "cut") [next, up, down] = [journal.reader(), [], []];
            if (step === "old file" && capacity > 5) {
              files.push(batchesOf(journal));
              files.at(-1 - n)?.forEach((batch) => timeline.take(batch));
            }
            assert.ok(journal.size <= capacity);
          }
          const shown = timeline.drain(journal);
          assert.equal(journal.size, 0);
          journal.close();

          let expected = 0;
          for (const [index, item] of shown.entries()) {
            if (item === "gap") continue;
            assert.ok(
              shown[index - 1] === "gap" ? Number(item) > expected : Number(item) === expected,
              shown.join(),
            );
            expected = Number(item) + 1;
          }
          assert.equal(expected, total);
          if (capacity > 5) assert.ok(!shown.includes("gap"));
        },
      ),
      { seed: capacity, numRuns: 40 },
    );
  });
}

Deno.test("the journal is bounded in bytes too", async () => {
  await using scratch = await scratchDirectory();
  const journal = new Journal(scratch.path, { bounds: { entries: 1000, bytes: 2500 } });
  await record(journal, ..."abcd".split("").map((letter) => letter.repeat(1000)));
  assert.deepEqual(new Timeline().drain(journal).map((text) => text.slice(0, 3)), ["gap", "ccc", "ddd"]);
  journal.close();
});

Deno.test("a directory that is lost, or rolled back to a snapshot, shows a gap and hides no new entry", async () => {
  await using scratch = await scratchDirectory();
  const [directory, snapshot] = [join(scratch.path, "state"), join(scratch.path, "snapshot")];
  const timeline = new Timeline();
  const run = async (message: string) => {
    const journal = new Journal(directory);
    await record(journal, message);
    timeline.drain(journal);
    journal.close();
  };
  await run("a");
  cpSync(directory, snapshot, { recursive: true });
  await run("b");
  rmSync(directory, { recursive: true });
  cpSync(snapshot, directory, { recursive: true });
  await run("c");
  rmSync(directory, { recursive: true });
  await run("d");
  assert.deepEqual(timeline.shown, ["a", "b", "gap", "c", "gap", "d"]);
});

Deno.test("entries reach the disk without a checkpoint, so a power cut keeps them", async () => {
  await using scratch = await scratchDirectory();
  const [live, disk] = [join(scratch.path, "live"), join(scratch.path, "disk")];
  // The disk holds only what was written before the last sync.
  await using handle = await open(scratch.path);
  const prototype = Object.getPrototypeOf(handle);
  const { sync } = prototype;
  prototype.sync = function () {
    cpSync(live, disk, { recursive: true, filter: (path) => !path.endsWith("-shm") });
    return sync.call(this);
  };
  const journal = new Journal(live);
  try {
    for (const message of ["a", "b", "c"]) await record(journal, message);
    await waitUntil(() =>
      existsSync(disk) &&
      statSync(join(disk, "journal.db-wal")).size === statSync(join(live, "journal.db-wal")).size
    );
  } finally {
    prototype.sync = sync;
    journal.close();
  }
  const restarted = new Journal(disk);
  await record(restarted, "d");
  assert.deepEqual(new Timeline().drain(restarted), ["a", "b", "c", "d"]);
  restarted.close();
});

Deno.test("a row that has rotted is set aside with its file, and never sent (case 33)", async () => {
  await using scratch = await scratchDirectory();
  const path = join(scratch.path, "journal.db");
  let journal = new Journal(scratch.path);
  await record(journal, "a");
  journal.close();
  writeFileSync(path, readFileSync(path, "latin1").replace('"Normal"', '"Nor\u0001al"'), "latin1");

  journal = new Journal(scratch.path);
  const timeline = new Timeline();
  timeline.drain(journal);
  await record(journal, "b");
  assert.deepEqual(timeline.drain(journal), ["gap", "JournalCorrupt", "StateDirUnusable", "b"]);
  assert.ok(existsSync(`${path}.corrupt`));
  journal.close();
});

Deno.test("a journal of the first format is read whole", async () => {
  await using scratch = await scratchDirectory();
  cpSync(new URL("fixtures/journal.db", import.meta.url), join(scratch.path, "journal.db"));
  const journal = new Journal(scratch.path);
  await record(journal, "now");
  assert.deepEqual(new Timeline().drain(journal), ["first", "second", "after a restart", "now"]);
  journal.close();
});

Deno.test("a journal from a newer version is left untouched, and entries go on in memory", async () => {
  await using scratch = await scratchDirectory();
  const path = join(scratch.path, "journal.db");
  const database = new DatabaseSync(path);
  database.exec("PRAGMA user_version = 2");
  database.close();
  const before = readFileSync(path);
  let problem: Problem | undefined;
  const journal = new Journal(scratch.path, { problem: (found) => problem = found });
  await record(journal, "a");
  assert.deepEqual(new Timeline().drain(journal), ["StateFromNewerVersion", "a"]);
  journal.close();
  assert.match(problem!.message, /has format 2, from a newer Farspoke/);
  assert.deepEqual(readFileSync(path), before);
});
