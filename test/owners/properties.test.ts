import assert from "node:assert/strict";
import * as fc from "fast-check";
import { firstSorted } from "../../src/api/wording.ts";
import { Inventory } from "../../src/apply/inventory/inventory.ts";
import { computeMark, formatStamp, OWNER_LABEL, OWNERSHIP, parseStamp } from "../../src/apply/ownership.ts";
import { inPool } from "../../src/util/pool.ts";
import { matchesGlob } from "../../src/util/glob.ts";
import { coalesceCalls } from "../../src/util/coalesce.ts";
import { WorkQueue } from "../../src/controllers/runner/queue.ts";
import { Limiter } from "../../src/kube/limiter.ts";
import { object } from "../support/objects.ts";

const seeded = { seed: 20270102, numRuns: 500 };
const textOf = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });

Deno.test("a glob matches what its regular expression does", async () => {
  await fc.assert(
    fc.asyncProperty(textOf("ab*"), textOf("ab"), (glob, text) => {
      assert.equal(matchesGlob(glob, text), new RegExp(`^${glob.replaceAll("*", ".*")}$`).test(text));
    }),
    { ...seeded, numRuns: 5000 },
  );
});

Deno.test("firstSorted gives what sorting all would", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(textOf("abc"), { maxLength: 60, size: "max" }),
      fc.integer({ min: 1, max: 8 }),
      (names, count) => {
        assert.deepEqual(firstSorted(names, count), names.toSorted().slice(0, count));
      },
    ),
    seeded,
  );
});

Deno.test("the inventory ends on the last version, however events and our own answers interleave", async () => {
  const ref = { apiVersion: "v1", kind: "ConfigMap", namespace: "a", name: "b" };
  const at = (version) =>
    object("v1", "ConfigMap", "a/b", {
      metadata: {
        uid: "u",
        resourceVersion: String(version),
        labels: { [OWNER_LABEL]: "me" },
        annotations: {
          [OWNERSHIP.ownedBy]: formatStamp({ owner: "Bundle/a/me", mark: computeMark("me", ref) }),
        },
      },
    });
  // Each step is one version; `lag` is how many events the watch is behind when our answer arrives.
  const step = fc.record({ by: fc.constantFrom("us", "them", "deleter"), lag: fc.nat(3) });
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 1, maxLength: 8 }), async (steps) => {
      const inventory = new Inventory();
      const events = steps.map(({ by }, index) => () =>
        by === "deleter"
          ? inventory.observeDeletion(ref, at(index + 1))
          : inventory.observeChange(at(index + 1), "event")
      );
      let delivered = 0;
      const deliverUpTo = (count) => {
        while (delivered < Math.min(count, events.length)) events[delivered++]();
      };
      let floor = 0;
      for (const [index, { by, lag }] of steps.entries()) {
        if (by !== "us") continue;
        const nextOwn = steps.findIndex((later, at) => at > index && later.by === "us");
        await inventory.write("a/b", (record) => {
          deliverUpTo(Math.min(index + 3 - lag, nextOwn < 0 ? Infinity : nextOwn));
          return Promise.resolve(record(at(floor = index + 1)));
        });
        assert.ok(Number(inventory.get("a/b")?.version ?? floor) >= floor);
      }
      deliverUpTo(Infinity);
      assert.equal(
        inventory.get("a/b")?.version,
        steps.at(-1).by === "deleter" ? undefined : String(steps.length),
      );
    }),
    seeded,
  );
});

Deno.test("the work queue never runs a key twice at once, and runs each after its last request", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(fc.nat(40), fc.boolean()), { maxLength: 120 }), async (requests) => {
      const [running, owed] = [new Set(), new Set()];
      let overlaps = 0;
      const queue = new WorkQueue(async (key) => {
        if (running.has(key)) overlaps++;
        running.add(key);
        owed.delete(key);
        for (let turn = 0; turn < key % 7; turn++) await undefined;
        running.delete(key);
      });
      for (const [key, yields] of requests) {
        owed.add(key);
        queue.add(key);
        if (yields) await undefined;
      }
      await queue.drained();
      assert.deepEqual([overlaps, owed.size], [0, 0]);
    }),
    { ...seeded, numRuns: 200 },
  );
});

Deno.test("a pool does each item once, and as many at a time as it has workers for", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.nat(5), { maxLength: 30 }),
      fc.integer({ min: 1, max: 8 }),
      async (items, workers) => {
        const done = [];
        let [running, most] = [0, 0];
        await inPool(items.entries(), async ([index, turns]) => {
          most = Math.max(most, ++running);
          for (let turn = 0; turn <= turns; turn++) await undefined;
          running--;
          done.push(index);
        }, { workers });
        assert.deepEqual(done.sort((a, b) => a - b), [...items.keys()]);
        assert.equal(most, Math.min(workers, items.length));
      },
    ),
    seeded,
  );
});

Deno.test("a shared read never answers with what was read before the call, and outlives a failure", async () => {
  let [calls, reads] = [0, 0];
  await fc.assert(
    fc.asyncProperty(fc.array(fc.nat(6), { minLength: 1, maxLength: 40 }), async (pauses) => {
      let version = 0;
      const read = coalesceCalls(async () => {
        const [seen, fails] = [version, ++reads % 3 === 0];
        for (let turn = 0; turn < 5; turn++) await undefined;
        if (fails) throw seen;
        return seen;
      });
      const answers = [];
      for (const pause of pauses) {
        const written = ++version;
        answers.push(read().catch((seen) => seen).then((seen) => seen >= written));
        for (let turn = 0; turn < pause; turn++) await undefined;
      }
      calls += pauses.length;
      assert.ok((await Promise.all(answers)).every(Boolean));
    }),
    seeded,
  );
  assert.ok(reads < calls * 0.75, `${calls} calls took ${reads} reads`);
});

Deno.test("a small lane's request does not wait behind a large lane's backlog", async () => {
  const limiter = new Limiter();
  const started = [];
  const send = (lane) => limiter.run(lane, () => Promise.resolve(started.push(lane)));
  const [large, small] = [{}, {}];
  await Promise.all([...Array.from({ length: 1000 }, () => send(large)), send(small)]);
  assert.ok(started.indexOf(small) < 40);
});

Deno.test("a stamp reads back as written, whatever its source is named", async () => {
  const some = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const copyOf = fc.array(fc.constantFrom("Role/a/b", " ", "\n", " mark=0", " applied=1", " copy-of="), {
    minLength: 1,
  });
  await fc.assert(
    fc.asyncProperty(
      some(fc.constant("3be2")),
      some(copyOf.map((parts) => parts.join(""))),
      (applied, copyOf) => {
        const stamp = { owner: "Fanout/a/b", mark: "9a07", applied, copyOf };
        assert.deepEqual(
          parseStamp({ name: "x", annotations: { [OWNERSHIP.ownedBy]: formatStamp(stamp) } }),
          stamp,
        );
      },
    ),
    seeded,
  );
});
