/** Records which functions an idle agent has run, into build/bytecode.order. Bun lays those out side by side. */
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../support/checkout.ts";
import { Cluster } from "./harness/cluster.ts";
import { placement, startHub } from "./harness/hub.ts";
import { configMaps } from "./harness/jobs.ts";
import { joinAgent, untilComplete } from "./harness/joined-agent.ts";

/** Strings, and functions that did not run: nine tenths of the recording, for a tenth of its gain. */
const LEFT_OUT = /^[SK] .*\n/gm;

await using cluster = await Cluster.start();
await using hub = await startHub();
const recording = join(cluster.plane.directory, "recording");
Deno.env.set("BUN_BYTECODE_ORDER_OUT", recording);
const agent = await joinAgent(cluster, hub, ["--heartbeat=1s", "--watch-timeout=2s", "--lease-duration=5s"]);
await hub.apply(placement("baseline", configMaps("baseline", 1)));
await untilComplete(hub, "baseline");
// Long enough for each thing that an idle agent repeats.
await sleep(6000);
await agent.kill("SIGTERM");
await writeFile(
  join(ROOT, "build/bytecode.order"),
  (await readFile(recording, "utf8")).replace(LEFT_OUT, ""),
);
