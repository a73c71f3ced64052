/** The main job, end to end. The demo shows these steps and the tests run them, so each checks its outcome. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { copyFile, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ClusterSummary, EventView } from "../../src/api/hub-api-views.ts";
import { waitUntil } from "../support/wait-until.ts";
import type { Stage } from "./stage.ts";

export interface Step {
  title: string;
  run(stage: Stage): Promise<void>;
}

const CLUSTER = "shop-412";
/** The value of the Secret in placement.yaml. */
const PASSWORD = "correct-horse-battery";
const COPIES = "get secrets --all-namespaces --field-selector metadata.name=regcred";

export const STORY: Step[] = [{
  title: "An agent joins a hub",
  async run(stage) {
    await stage.startHub();
    const token = await stage.farspoke(["token", "create", "--label", "region=eu"]);
    await stage.startAgent("--name", CLUSTER, "--join", token);
    await hubShows(stage, { state: "Online" });
    await stage.farspoke(["get", "clusters"]);
  },
}, {
  title: "One Placement delivers a Secret, a ClusterFanout, a webhook configuration and a CAInjection",
  async run(stage) {
    for (const name of ["till", "stock"]) await addAppNamespace(stage, name);
    await copyFile(new URL("placement.yaml", import.meta.url), join(stage.plane.directory, "placement.yaml"));
    await stage.farspoke(["apply", "-f", "placement.yaml", "--wait", "--timeout", "2m"]);
  },
}, {
  title: "The copies and the caBundle are there, and the hub shows Ready",
  async run(stage) {
    for (const name of ["till", "stock"]) assert.equal(await passwordIn(stage, name), PASSWORD);
    assert.equal(await passwordIn(stage, "default"), "");
    await stage.kubectl(COPIES);

    const ca = atob(await stage.field("-n platform secret policy-tls", ".data.ca\\.crt"));
    assert.match(ca, /BEGIN CERTIFICATE/);
    const injected = await stage.field(
      "validatingwebhookconfiguration policy",
      ".webhooks[0].clientConfig.caBundle",
    );
    assert.equal(atob(injected), ca);
    await stage.kubectl("get farspoke --all-namespaces");

    await hubShows(stage, { state: "Online", health: "Ready" });
    await stage.farspoke(["get", "clusters"]);
  },
}, {
  title: "The hub and the agent are killed; a copy is deleted and a namespace is added",
  async run(stage) {
    await stage.pullThePlug();
    await stage.kubectl("-n till delete secret regcred");
    await addAppNamespace(stage, "kiosk");
    for (const name of ["till", "kiosk"]) assert.equal(await passwordIn(stage, name), "");
    await stage.kubectl(COPIES);
  },
}, {
  title: "The agent restarts alone, and mends both",
  async run(stage) {
    await stage.startAgent();
    for (const name of ["till", "kiosk"]) {
      await waitUntil(async () => await passwordIn(stage, name) === PASSWORD);
    }
    await stage.kubectl(COPIES);
  },
}, {
  title:
    "Still without the hub, someone else's Secret of that name is reported and left alone, until it goes",
  async run(stage) {
    await stage.kubectl("create namespace legacy");
    await stage.kubectl("-n legacy create secret generic regcred --from-literal password=theirs");
    await stage.kubectl("label namespace legacy tier=app");
    await waitUntil(async () => await fanoutReadiness(stage) === "False");
    assert.equal(await passwordIn(stage, "legacy"), "theirs");
    await stage.kubectl("get clusterfanouts -o wide");

    await stage.kubectl("-n legacy delete secret regcred");
    await waitUntil(async () => await fanoutReadiness(stage) === "True");
    assert.equal(await passwordIn(stage, "legacy"), PASSWORD);
  },
}, {
  title: "The hub returns, and learns what happened meanwhile, once each",
  async run(stage) {
    await stage.startHub();
    await hubShows(stage, { state: "Online", health: "Ready" });
    await waitUntil(async () => {
      const events = (await stage.list<EventView>("events")).filter(({ source }) => source === "agent");
      for (const run of Map.groupBy(events, ({ epoch }) => epoch).values()) {
        assert.deepEqual(run.map(({ sequence }) => sequence), run.map((_, index) => index + 1));
      }
      const missed = events.filter(({ epoch, resource }) =>
        epoch === events.at(-1)?.epoch && resource === "ClusterFanout/regcred"
      );
      assert.ok(missed.every(({ late }) => late));
      const transitions = missed.map(({ reason }) => reason).filter((reason) => reason !== "Created");
      assert.deepEqual(transitions, ["AlreadyExists", "Applied"]);
      const made = missed.filter(({ reason }) => reason === "Created")
        .flatMap(({ message }) => message.match(/\w+(?=\/regcred)/g));
      assert.deepEqual(made.sort(), ["kiosk", "legacy", "till"]);
    });
    const shown = await stage.farspoke(["get", "events", "--cluster", CLUSTER]);
    for (const text of [shown, stage.hub!.logs, stage.agent!.logs]) {
      assert.ok(!text.includes(PASSWORD) && !text.includes(btoa(PASSWORD)));
    }
  },
}, {
  title: "A kubeconfig that would run a program is refused, with its reason",
  async run(stage) {
    const trace = join(stage.plane.directory, "ran");
    const kubeconfig = JSON.parse(await readFile(stage.plane.kubeconfigPath, "utf8"));
    const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "/usr/bin/touch", args: [trace] };
    kubeconfig.users[0].user = { exec };
    await writeFile(join(stage.plane.directory, "exec.kubeconfig"), JSON.stringify(kubeconfig));

    const verdict = JSON.parse(
      await stage.farspoke(["check-kubeconfig", "exec.kubeconfig", "-o", "json"], 1),
    );
    assert.equal(verdict.reason, "KubeConfigExecNotAllowed");
    assert.ok(!existsSync(trace));
  },
}];

async function addAppNamespace(stage: Stage, name: string): Promise<void> {
  await stage.kubectl(`create namespace ${name}`);
  await stage.kubectl(`label namespace ${name} tier=app`);
}

async function passwordIn(stage: Stage, namespace: string): Promise<string> {
  return atob(await stage.field(`-n ${namespace} secret regcred`, ".data.password"));
}

function fanoutReadiness(stage: Stage): Promise<string> {
  return stage.field("clusterfanout regcred", '.status.conditions[?(@.type=="Ready")].status');
}

async function hubShows(stage: Stage, expected: Partial<ClusterSummary>): Promise<void> {
  await waitUntil(async () => {
    const [cluster] = await stage.list<ClusterSummary>("clusters");
    assert.deepEqual(cluster, { ...cluster, name: CLUSTER, ...expected });
  });
}

/** Runs the story as the steps of a test. A failure ends it, and carries the servers' logs. */
export async function testStory(test: Deno.TestContext, stage: Stage): Promise<void> {
  for (const { title, run } of STORY) {
    const passed = await test.step(title, () =>
      run(stage).catch((cause) => {
        const logs = [stage.hub, stage.agent].map((server) => server?.logs.slice(-3000)).join("\n");
        throw new Error(`The hub's and the agent's logs end:\n${logs}`, { cause });
      }));
    if (!passed) return;
  }
}
