/** Places where a library does more, or less, than a reader would assume. */
import assert from "node:assert/strict";
import { sql } from "kysely";

import { JournalTable } from "../../src/agent/link/journal-table.ts";
import { silentLogger } from "../../src/api/logger.ts";
import { placement } from "../../src/api/placement.ts";
import { send } from "../../src/cli/fleet/transport.ts";
import { connect } from "../../src/hub/store/database.ts";
import { nextOpening } from "../../src/link/window.ts";
import { validate } from "../../src/manifest/validate.ts";
import { placementOf, startHubProcess } from "../support/hub.ts";
import { freePort } from "../support/ports.ts";
import { scratchDirectory } from "../support/process.ts";

Deno.test("a window's schedule has five fields, so none is read as seconds or as a date", () => {
  const opening = (cron) => nextOpening({ cron, duration: "1h" }, Date.parse("2026-01-10T12:00:00Z"));
  for (const cron of ["0 2 * * ? *", "0 0 2 * * * 2030", "2030-01-01T02:00:00", "02:00"]) {
    assert.throws(() => opening(cron), /five fields/, cron);
  }
  assert.equal(opening(" 0  2 * * * "), Date.parse("2026-01-11T02:00:00Z"));
  assert.equal(opening("@daily"), Date.parse("2026-01-11T00:00:00Z"));
});

Deno.test("a list is not taken for a map whose fields are all optional", () => {
  assert.throws(() => validate(placement, placementOf("p", { rollout: [] })), /spec\.rollout: must be a map/);
});

Deno.test("a query parameter that is repeated, or holds a NUL, is refused", async () => {
  await using hub = await startHubProcess();
  for (
    const [path, message] of [
      ["/api/v1/clusters?selector=a%3D1&selector=b%3D2", /selector is given more than once/],
      ["/api/v1/clusters?after=%00", /after must not hold a NUL/],
    ]
  ) {
    const { status, text } = await send(hub.admin, { method: "GET", path });
    assert.equal(status, 400, text);
    assert.match(text, message);
  }
});

Deno.test("a full SQLite database is reported as full, and takes the next transaction", async () => {
  await using directory = await scratchDirectory();
  await using connection = await connect({ stateDir: directory.path }, {
    exclusive: true,
    log: silentLogger,
  });
  const run = (text) => connection.db.transaction().execute((db) => sql.raw(text).execute(db));
  await run("create table t (body blob)");
  await run("pragma max_page_count = 8");
  await assert.rejects(run("insert into t values (zeroblob(1000000))"), /database or disk is full/);
  await run("insert into t values (1)");
});

Deno.test("a PostgreSQL that is not there is named as the cause, without its password", async () => {
  const database = `postgres://hub:hunter2@127.0.0.1:${freePort()}/hub`;
  await assert.rejects(
    connect({ stateDir: "", database }, { exclusive: false, log: silentLogger }),
    ({ message }) =>
      /^Cannot connect to the database: .*ECONNREFUSED/.test(message) && !message.includes("hunter2"),
  );
});

Deno.test("the journal counts bytes as SQLite does, so acknowledged entries free all of their room", () => {
  const table = new JournalTable(":memory:", { entries: 100, bytes: 1000 });
  const row = (sequence) => ({ epoch: "e", sequence, previous: null, entry: "🙂".repeat(100) });
  for (let sequence = 1; sequence <= 20; sequence++) {
    table.append([row(sequence)]);
    assert.equal(table.after(0, 10).length, 1);
    table.forget(row(sequence));
  }
  table.append([row(21), row(22), row(23)]);
  assert.deepEqual(table.after(0, 10).map(({ sequence }) => sequence), [22, 23]);
  table.close();
});
