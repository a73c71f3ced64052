import assert from "node:assert/strict";
import { readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { silentLogger } from "../../src/api/logger.ts";
import type { StateOptions } from "../../src/hub/options.ts";
import { hubOf } from "../../src/hub/store/records.ts";
import { FORMAT } from "../../src/hub/store/schema.ts";
import { connect } from "../../src/hub/store/database.ts";
import { Store } from "../../src/hub/store/store.ts";
import type { Transaction } from "../../src/hub/store/transaction.ts";
import { sweep } from "../../src/hub/upkeep.ts";
import { startPostgres } from "../support/postgres.ts";
import { scratchDirectory } from "../support/process.ts";

const postgres = await startPostgres();
Deno.test.afterAll(() => postgres.stop());

const open = (options: StateOptions) => Store.open(options, silentLogger);
const setSecret = (name: string, value: string) => (transaction: Transaction) =>
  transaction.state.secrets.set(name, { value: transaction.putJson(value), updatedAt: 1 });
const count = ({ state }: Transaction) => {
  const { updatedAt = 0 } = state.secrets.get("counter") ?? {};
  state.secrets.set("counter", { value: "", updatedAt: updatedAt + 1 });
  return updatedAt + 1;
};

function testBoth(name: string, test: (options: StateOptions) => Promise<void>): void {
  for (const dialect of ["SQLite", "PostgreSQL"]) {
    Deno.test(`${name}, on ${dialect}`, async () => {
      await using directory = await scratchDirectory();
      await test({
        stateDir: directory.path,
        database: dialect === "SQLite" ? undefined : await postgres.newDatabase(),
      });
    });
  }
}

testBoth("what was written or deleted is so after reopening", async (options) => {
  {
    await using store = await open(options);
    await store.write(setSecret("kept", "a\u0000ü\ud800"));
    await store.write(setSecret("dropped", "b"));
    await store.write(({ state }) => state.secrets.set("dropped", null));
  }
  await using store = await open(options);
  assert.deepEqual(store.state.secrets.entries().map(([name]) => name), ["kept"]);
  assert.equal(await store.blobs.json(store.state.secrets.get("kept")!.value), "a\u0000ü\ud800");
});

testBoth(
  "changes that share a commit see each other in order, and one that throws leaves nothing",
  async (options) => {
    await using store = await open(options);
    const before = store.write(count);
    const refused = store.write((transaction) => {
      count(transaction);
      transaction.audit("me", "try", "Hub");
      throw new Error("refused");
    });
    const after = Array.from({ length: 1200 }, () => store.write(count));
    assert.equal(store.state.secrets.get("counter"), undefined, "nothing shows before its commit");
    await assert.rejects(refused, /refused/);
    assert.deepEqual(
      await Promise.all([before, ...after]),
      Array.from({ length: 1201 }, (_, index) => index + 1),
    );
    assert.deepEqual(await store.db.selectFrom("audit").selectAll().execute(), []);
    assert.equal((await store.db.selectFrom("meta").selectAll().executeTakeFirstOrThrow()).version, 3);
  },
);

testBoth("a commit that the database refuses changes neither it nor the mirror", async (options) => {
  await using store = await open(options);
  const failing = store.write((transaction) => {
    count(transaction);
    transaction.audit("me", "once", "Hub");
    transaction.audits.push(transaction.audits[0]!);
  });
  await assert.rejects(failing, /unique/i);
  assert.equal(hubOf(store.state).lastAuditId, 0);
  assert.equal(await store.write(count), 1);
});

testBoth("content is encrypted, under a key that the database checks", async (options) => {
  const keyFile = join(options.stateDir, "hub.key");
  {
    await using store = await open(options);
    await store.write(setSecret("a", "canary-value"));
    await store.write(setSecret("b", "other"));
    const [first, second] = await store.db.selectFrom("blobs").selectAll().execute();
    assert.ok(![first!, second!].some(({ body }) => Buffer.from(body).includes("canary-value")));
    await store.db.updateTable("blobs").set({ body: first!.body }).where("id", "=", second!.id).execute();
    await assert.rejects(store.blobs.read(second!.id), /authenticate/i);
  }
  assert.equal((await stat(keyFile)).mode & 0o777, 0o600);
  const key = await readFile(keyFile, "utf8");
  await writeFile(keyFile, "x".repeat(43));
  await assert.rejects(open(options), /holds another key/);
  await rm(keyFile);
  await assert.rejects(open(options), /hub.key is missing/);
  await writeFile(keyFile, `\ufeff${key.trim()}\r\n`);
  await using store = await open(options);
  assert.ok(store.state.secrets.get("a"));
});

testBoth("a sweep drops what nothing names and what is too old, and keeps the rest", async (options) => {
  await using store = await open(options);
  await store.write(setSecret("a", "old"));
  await store.write(setSecret("a", "new"));
  await store.write((transaction) => {
    transaction.note("shop", "Normal", "Old", "");
    transaction.note("shop", "Normal", "New", "");
    transaction.events[0]!.received -= 91 * 86_400_000;
  });
  await sweep(store);
  assert.deepEqual(
    await store.db.selectFrom("blobs").select("id").execute().then((rows) => rows.map(({ id }) => id)),
    [
      store.state.secrets.get("a")!.value,
    ],
  );
  const events = await store.db.selectFrom("events").select("body").execute();
  assert.deepEqual(events.map(({ body }) => JSON.parse(body).reason), ["New"]);
});

testBoth("a database of a newer format is refused and left as it is", async (options) => {
  {
    await using store = await open(options);
    await store.write(count);
    await store.db.updateTable("meta").set({ format: FORMAT + 1 }).execute();
    await assert.rejects(store.write(count), /newer Farspoke/, "a running replica stops writing");
  }
  const content = async () => {
    if (!options.database) return await readFile(join(options.stateDir, "hub.db"));
    await using connection = await connect(options, { exclusive: false, log: silentLogger });
    return await connection.db.selectFrom(["meta", "records"]).selectAll().execute();
  };
  const before = await content();
  await assert.rejects(open(options), /from a newer Farspoke/);
  assert.deepEqual(await content(), before);
});

testBoth("a database that has lost commits is not written to from the old mirror", async (options) => {
  await using store = await open(options);
  await store.write(count);
  await store.db.updateTable("meta").set({ version: 0 }).execute();
  await assert.rejects(store.write(count), /restart the hub/);
  assert.ok(store.outdated);
});

Deno.test("a second hub on one SQLite directory is refused", async () => {
  await using directory = await scratchDirectory();
  await using _first = await open({ stateDir: directory.path });
  await assert.rejects(open({ stateDir: directory.path }), /another hub is using it/);
  assert.equal((await stat(join(directory.path, "hub.db"))).mode & 0o777, 0o600);
});

Deno.test("replicas that start and write at once lose no change", async () => {
  await using directory = await scratchDirectory();
  const options = { stateDir: directory.path, database: await postgres.newDatabase() };
  const stores = await Promise.all([open(options), open(options), open(options)]);
  try {
    await Promise.all(stores.map(async (store) => {
      for (let round = 0; round < 50; round++) await store.write(count);
    }));
    for (const store of stores) {
      await store.refresh();
      assert.equal(store.state.secrets.get("counter")?.updatedAt, 150);
    }
  } finally {
    for (const store of stores) await store[Symbol.asyncDispose]();
  }
});
