import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { get } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { readDocuments } from "../../src/manifest/read.ts";
import { ROOT } from "../support/checkout.ts";
import { runFarspoke, startFarspoke } from "../support/farspoke.ts";
import { placementOf, startHubProcess, type TestHub } from "../support/hub.ts";
import { outputOf } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { AGENT, startSite } from "../support/site.ts";
import { answers, exposes, probe, renewals, startCopying } from "./fixtures.ts";

const [site, promtool] = await Promise.all([
  startSite({ agent: ["--lease-duration=12s"] }),
  findProgram("promtool"),
]);
const { agent, plane } = site;
Deno.test.afterAll(() => site.stop());

function hubMetrics({ url, admin }: TestHub) {
  return new Promise<string>((resolve, reject) => {
    get(`${url}/metrics`, { ca: admin.ca, agent: false }, (response) => resolve(text(response))).on(
      "error",
      reject,
    );
  });
}

const ALERTS = join(ROOT, "examples/alerts.yaml");
const scrape = async ({ url } = agent) => await (await fetch(`${url}/metrics`)).text();

Deno.test("metrics pass promtool, follow a resource, and go with it", async () => {
  const copying = await startCopying(site, "measured");
  const labels = 'kind="ClusterFanout",resource_namespace="",name="measured"';
  await exposes(agent, `farspoke_resource_objects{${labels},state="applied"} 1`);
  await exposes(agent, `farspoke_resource_stalled{${labels}} 0`);
  assert.match(await scrape(), /^farspoke_resource_ready\{.*name="measured".*\} 1$/m);
  // A pass is counted after its status and its Event are written.
  await agent.until(async () =>
    assert.match(await scrape(), /^farspoke_reconciles_total\{kind="ClusterFanout",result="success"\} [1-9]/m)
  );
  await outputOf(promtool, ["check", "metrics"], { stdin: await scrape() });

  await site.delete({ ...copying.copy, namespace: "default" });
  await exposes(agent, `farspoke_resource_ready{${labels},reason="SourceNotFound"} 0`);
  assert.equal((await scrape()).match(/^farspoke_resource_ready\{.*name="measured"/gm)?.length, 1);

  await site.delete(copying.fanout);
  await agent.until(async () => assert.doesNotMatch(await scrape(), /name="measured"/));
  await site.gone(copying.copy);
});

Deno.test("logs are JSON off a terminal, and silent while nothing changes", async () => {
  const { fanout, reaches } = await startCopying(site, "quiet");
  await reaches("first");
  await site.patch(fanout, { spec: { resyncPeriod: "1s" } });
  await site.ready(fanout);
  const passes = async () =>
    Number(
      /^farspoke_reconcile_duration_seconds_count\{kind="ClusterFanout"\} (\d+)/m.exec(await scrape())![1],
    );
  const resynced = async () => {
    const before = await passes();
    await agent.until(async () => await passes() >= before + 2);
  };
  await resynced();
  const { logs } = agent;
  await renewals(site, 1);
  await resynced();
  assert.equal(agent.logs, logs);
  for (const line of logs.trim().split("\n")) {
    assert.deepEqual(Object.keys(JSON.parse(line)).slice(0, 3), ["time", "level", "msg"]);
  }
});

Deno.test("/readyz answers for one CAInjection, and refuses a misspelt parameter", async () => {
  assert.match(await probe(agent, "/readyz?caInjection=policy"), /^503 /);
  await site.apply({
    apiVersion: "farspoke.io/v1alpha1",
    kind: "CAInjection",
    metadata: { name: "policy" },
    spec: {
      source: { kind: "ConfigMap", namespace: "default", name: "ca" },
      targetSelector: { matchLabels: { app: "policy" } },
    },
  }, {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "policy", labels: { app: "policy" } },
    webhooks: [{
      name: "policy.example.com",
      clientConfig: { url: plane.server },
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
    }],
  });
  await answers(agent, "/readyz?caInjection=policy", "503 CANotReady");
  assert.equal(await probe(agent, "/readyz"), "200 ok");
  await site.apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "default", name: "ca" },
    data: { "ca.crt": plane.authority.cert },
  });
  await answers(agent, "/readyz?caInjection=policy", "200 ok");
  await using standby = await site.startAgent();
  await answers(standby, "/readyz?caInjection=policy", "200 ok");
  assert.match(await probe(agent, "/readyz?cainjection=policy"), /^400 /);
  assert.match(await probe(agent, "/other"), /^404 /);
});

Deno.test("probes stay on loopback by default, and a chosen address that is taken is an error", async () => {
  const args = ["agent", "--state-dir", join(plane.directory, "unused")];
  await using bare = await startFarspoke(args);
  await bare.until(() => assert.match(bare.logs, /127\.0\.0\.1:9440/));
  const taken = await runFarspoke([...args, "--listen", new URL(agent.url).host]);
  assert.equal(taken.code, 2);
  assert.match(taken.stderr, /--listen/);
});

Deno.test("the hub hears why an agent is blocked, and both expose the metrics that the alerts use", async () => {
  await using hub = await startHubProcess(["--public-metrics"]);
  const kubeconfigPath = await plane.kubeconfigFor(AGENT, { server: plane.server.replace("https", "http") });
  const flags = ["--namespace=joined", "--name=shop", "--join", await hub.joinToken()];
  await agent.kill();
  await using joined = await site.startAgent(flags, { kubeconfigPath, ready: false });
  const described = async () => (await hub.cli(["describe", "cluster", "shop"])).stdout;
  await joined.until(async () => assert.match(await described(), /KubeConfigInsecureTLSNotAllowed/));
  await exposes(joined, 'farspoke_agent_link_state{state="online"} 1');
  const blocked = await scrape(joined);

  await writeFile(kubeconfigPath, await readFile(await plane.kubeconfigFor(AGENT)));
  await hub.apply(placementOf("empty"));
  await hub.target("shop", "empty", { state: "Ready" });
  await joined.until(async () =>
    assert.deepEqual((await hub.call("getCluster", { name: "shop" })).warnings, [])
  );

  const fromHub = await hubMetrics(hub);
  const exposed = [blocked, await scrape(joined), fromHub];
  for (const stdin of exposed) await outputOf(promtool, ["check", "metrics"], { stdin });
  for (const file of [ALERTS, join(ROOT, "docs/observability.md")]) {
    for (const [name] of (await readFile(file, "utf8")).matchAll(/farspoke_\w+/g)) {
      assert.match(exposed.join(""), new RegExp(`^${name}[ {_]`, "m"), `${file} names ${name}`);
    }
  }
});

Deno.test("each example alert fires on its fault and not on health", async () => {
  const resource = 'kind="Bundle",name="a"';
  const cases: Record<string, { series: string; bad: number; good: number }> = {
    FarspokeAgentBlocked: { series: 'farspoke_agent_blocked{reason="Forbidden"}', bad: 1, good: 0 },
    FarspokeResourceNotReady: { series: `farspoke_resource_ready{${resource},reason="X"}`, bad: 0, good: 1 },
    FarspokeAgentCredentialExpiring: {
      series: "farspoke_agent_credential_expiration_timestamp_seconds",
      bad: 86400,
      good: 9e6,
    },
    FarspokeHubLinkDown: { series: 'farspoke_agent_link_state{state="dialing"}', bad: 1, good: 0 },
    FarspokeClustersOffline: { series: 'farspoke_hub_clusters{state="Offline"}', bad: 2, good: 0 },
    FarspokeRolloutPaused: { series: 'farspoke_hub_rollout_paused{placement="a"}', bad: 1, good: 0 },
    FarspokeRestorePending: { series: "farspoke_hub_restore_pending", bad: 1, good: 0 },
    FarspokeHubCAExpiring: { series: "farspoke_hub_ca_expiry_timestamp_seconds", bad: 86400, good: 9e6 },
  };
  const { groups } = readDocuments(await readFile(ALERTS), ALERTS)[0]!.value as {
    groups: { rules: { alert: string }[] }[];
  };
  const names = groups.flatMap((group) => group.rules.map(({ alert }) => alert));
  assert.deepEqual(names, Object.keys(cases));
  const test = (alert: string, input: Record<string, number>, firing: number) => ({
    interval: "1m",
    input_series: Object.entries(input).map(([series, value]) => ({ series, values: `${value}x120` })),
    promql_expr_test: [{
      expr: `count(ALERTS{alertname="${alert}",alertstate="firing"}) or vector(0)`,
      eval_time: "2h",
      exp_samples: [{ labels: "{}", value: firing }],
    }],
  });
  const tests = Object.entries(cases).flatMap((
    [alert, { series, bad, good }],
  ) => [test(alert, { [series]: bad }, 1), test(alert, { [series]: good }, 0)]);
  const suspended = {
    [cases.FarspokeResourceNotReady!.series]: 0,
    [`farspoke_resource_suspended{${resource}}`]: 1,
  };
  tests.push(test("FarspokeResourceNotReady", suspended, 0));
  const path = join(plane.directory, "alerts.test.json");
  await writeFile(path, JSON.stringify({ rule_files: [ALERTS], tests }));
  await outputOf(promtool, ["check", "rules", ALERTS]);
  await outputOf(promtool, ["test", "rules", path]);
});
