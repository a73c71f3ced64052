/** The commands that talk to a hub, through the binary, against one hub process. */
import assert from "node:assert/strict";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { waitUntil } from "../support/wait-until.ts";
import { runFarspoke } from "../support/farspoke.ts";
import { clusterOf, placementOf, startHubProcess } from "../support/hub.ts";
import { findProgram } from "../support/programs.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";
import { toYamlStream } from "../support/yaml.ts";
import {
  configMap,
  directoryWith,
  exits,
  fails,
  inShell,
  matchesGolden,
  onTerminal,
  secret,
  stdoutOf,
} from "./expectations.ts";

const hub = await startHubProcess();
Deno.test.afterAll(() => hub.stop());

const cli = (line: string, stdin?: string | unknown[]) =>
  hub.cli(line.split(" "), { stdin: Array.isArray(stdin) ? toYamlStream(stdin) : stdin });
const json = async (line: string) => JSON.parse(await stdoutOf(cli(`${line} -o json`)));
const names = async (line: string) => (await json(line)).items.map(({ name }: { name: string }) => name);
const onHub = { FARSPOKE_HUB_CONFIG: hub.configPath };

/** A Placement for the clusters labelled `test=NAME`. */
const placement = (name: string, spec: Parameters<typeof placementOf>[1]) =>
  placementOf(name, { clusterSelectors: [{ matchLabels: { test: name } }], ...spec });

Deno.test("a join token is printed alone, enrols with its labels, and can be listed and revoked", async () => {
  const { stdout, stderr } = await exits(
    0,
    cli("token create --name batch --uses 2 --ttl 1h --label test=token --label a=b"),
  );
  assert.match(stdout, /^\S+\n$/);
  assert.equal(stderr, "");
  await using agent = await ScriptedAgent.create("token-1", stdout.trim());
  await agent.connect();
  assert.deepEqual(await names("get clusters -l test=token,a=b"), ["token-1"]);
  const [, id] = /^(\S+) +batch +join +Active +1 /m.exec(await stdoutOf(cli("token list")))!;
  await exits(0, cli(`token revoke ${id}`));
  await assert.rejects((await ScriptedAgent.create("token-2", stdout.trim())).connect());
  await fails(cli("token create --replace"), /needs --cluster/);
  await fails(cli("token create --role viewer --uses 2"), /cannot be used with/);
  await fails(cli("token create --ttl 5"), /must be a duration/);
});

Deno.test("a saved config has only its role's rights, and is found in the default place", async () => {
  await using home = await directoryWith({});
  const path = join(home.path, "farspoke/hub.json");
  await exits(0, cli(`token create --role viewer --save ${path}`));
  assert.equal((await stat(path)).mode & 0o777, 0o600);
  await fails(cli(`token create --role admin --save ${path}`), /exists/);
  const env = { XDG_CONFIG_HOME: home.path, XDG_STATE_HOME: home.path };
  await exits(0, runFarspoke(["get", "clusters"], { env }));
  await fails(runFarspoke(["token", "create"], { env }), /role/);
  await fails(runFarspoke(["get", "clusters", "--hub-url", hub.url], { env }), /no token for this hub/);
});

Deno.test("each way of not reaching a hub says what to do", async () => {
  await using home = await directoryWith({
    "ca.pem": hub.admin.ca!,
    "farspoke/hub.json": JSON.stringify(hub.admin),
    "bad.json": '{"url": "https://a", "tokn": "canary"}',
  });
  const get = (...flags: string[]) =>
    runFarspoke(["get", "clusters", ...flags], { cwd: home.path, env: { XDG_STATE_HOME: home.path } });
  const direct = ["--hub-url", hub.url, "--token", hub.admin.token];
  await fails(get(), /no hub config at[^]*--hub-config/);
  assert.doesNotMatch(
    await fails(get("--hub-config", "bad.json"), /bad\.json:1: tokn: unknown field/),
    /canary/,
  );
  await fails(get(...direct), /Cannot reach the hub[^]*--ca-file/);
  await exits(0, get(...direct, "--ca-file", "ca.pem"));
  const found = { env: { XDG_CONFIG_HOME: home.path } };
  await exits(0, runFarspoke(["get", "clusters"], found));
  await fails(runFarspoke(["get", "clusters", "--hub-url", hub.url], found), /--token/);
  await fails(cli(`get clusters --token ${await hub.joinToken()}`), /is a join token[^]*--role/);
  await fails(cli("get clusters --token wrong"), /token create/);
  await fails(cli("get clusters --hub-url http://hub.invalid"), /https:\/\//);
  await fails(cli("describe cluster nowhere"), /"nowhere" was not found/);
  await fails(cli("delete placement .."), /name: must be/);
});

Deno.test("apply wraps plain manifests, waits in plain lines, and delete takes them away", async () => {
  await using agent = await ScriptedAgent.join(hub, "wrap-1", { test: "wrap" });
  const apply = "apply -f - --name wrap --selector test=wrap -n shop --wait";
  const { stdout, stderr } = await exits(0, cli(apply, [configMap("a")]));
  assert.equal(stdout, "placement/wrap created (revision 1; gains 1 cluster: wrap-1)\n");
  assert.match(stderr, /^wrap: revision 1 Complete: 1 Ready\n✔ wrap revision 1 is rolled out: 1 Ready\n$/m);
  assert.equal((await json("describe placement wrap")).spec.targetNamespace, "shop");
  assert.match(await stdoutOf(cli(apply, [configMap("a")])), /unchanged/);

  await fails(cli(apply, "# the command before failed\n"), /no object in stdin/);
  await fails(cli("apply -f - --name wrap", [configMap("a")]), /--all-clusters/);
  await fails(cli("apply -f - --name wrap --selector=", [configMap("a")]), /--all-clusters/);
  await fails(cli(`${apply} -l a=b`, [configMap("a")]), /only once/);
  assert.equal(agent.received.length, 1);

  assert.match((await exits(0, cli("delete placement wrap --wait"))).stderr, /is removed from every cluster/);
  assert.equal(agent.received.at(-1)?.type, "remove");
});

Deno.test("--prune deletes only what left its own set, within the removal guard", async () => {
  const [kept, dropped] = ["prune-kept", "prune-dropped"].map((name) => placement(name, {}));
  await exits(
    0,
    cli("apply -f - --set prune", [kept, dropped, clusterOf("prune-1", { test: "prune-dropped" })]),
  );
  await exits(0, cli("apply -f -", [placement("prune-other", {})]));
  await exits(0, cli("apply -f - --name prune-wrapped -l test=none --prune", [configMap("a")]));
  await exits(0, cli("apply -f - --name prune-sibling -l test=none --prune", [configMap("a")]));
  await fails(cli("apply -f - --set prune --prune --max-removals 0", [kept]), /prune-1[^]*--max-removals/, 1);
  assert.match(await stdoutOf(cli("apply -f - --set prune --prune --wait", [kept])), /prune-dropped deleted/);
  assert.deepEqual(
    (await names("get placements")).filter((name: string) => name.startsWith("prune-")),
    ["prune-kept", "prune-other", "prune-sibling", "prune-wrapped"],
  );
});

Deno.test("diff shows changes and clusters gained and lost, never a Secret value, and changes nothing", async () => {
  const version = (zone: string, pin: string) => [placementOf("diff", {
    clusterSelectors: [{ matchLabels: { test: "diff", zone } }],
    resources: [{ manifest: configMap("c", { same: "1", zone }) }, {
      manifest: secret("s", { pin, same: "canary" }),
    }],
  })];
  const clusters = ["north", "south"].map((zone) => clusterOf(`diff-${zone}`, { test: "diff", zone }));
  await exits(0, cli("apply -f -", [...clusters, ...version("north", "canary-1")]));
  assert.equal(await stdoutOf(cli("diff -f -", version("north", "canary-1"))), "");
  await matchesGolden("diff.txt", (await exits(1, cli("diff -f -", version("south", "canary-2")))).stdout);
  assert.doesNotMatch(
    (await exits(1, cli("diff -f - -o json", version("south", "canary-2")))).stdout,
    /canary|Y2FuYXJ5/,
  );
  assert.equal((await json("describe placement diff")).revision, 1);
});

Deno.test("one describe leads from a cluster that is not Ready to the cause", async () => {
  await using agent = await ScriptedAgent.join(hub, "shop-412", { test: "pos" });
  await hub.apply(placement("pos", { resources: scripted("1") }));
  await hub.rollout("pos", { phase: "Complete" });
  await hub.apply(placement("pos", { resources: scripted("2", "Reconciling") }));
  await hub.target("shop-412", "pos", { deliveredRevision: 2 });
  const unhealthy = [{
    object: "Deployment/pos/till",
    reason: "ImagePullBackOff",
    message: 'Back-off pulling image "till:2"',
  }];
  const health = {
    state: "Stalled" as const,
    reason: "Unhealthy",
    message: "1 of 3 objects is not healthy",
    unhealthy,
  };
  agent.session.send({ type: "placements", whole: false, items: [{ ...agent.held.get("pos")!, health }] });
  const failures = [{ object: "Secret/shop/regcred", reason: "AlreadyExists", message: "It is not ours" }];
  const fanout = {
    kind: "ClusterFanout",
    name: "regcred",
    state: "Stalled" as const,
    reason: "ApplyFailed",
    message: "1 failed",
    failures,
  };
  agent.session.send({ type: "resources", whole: true, items: [fanout] });
  await agent.flush();
  await hub.rollout("pos", { phase: "Failed" });

  await matchesGolden("describe-cluster.txt", await stdoutOf(cli("describe cluster shop-412 --secrets")));
  await matchesGolden("describe-placement.txt", await stdoutOf(cli("describe placement pos")));
  await matchesGolden("get-clusters.txt", await stdoutOf(cli("get clusters shop-412")));
  await matchesGolden("get-placements.txt", await stdoutOf(cli("get placements --cluster shop-412")));
  assert.deepEqual(await names("get clusters -l test=pos --health Ready"), []);

  await agent.disconnect();
  await waitUntil(async () =>
    assert.match(await stdoutOf(cli("describe cluster shop-412")), /Offline: last seen .* stale/)
  );
});

Deno.test("control characters from a cluster reach no output, and events come oldest first across pages", async () => {
  await using agent = await ScriptedAgent.join(hub, "noisy");
  const entry = (message: string) => ({ at: Date.now(), type: "Warning" as const, reason: "Noise", message });
  const attack = "\x1b]0;title\x07\x9b2J\r\nforged row\u202e";
  const counted = Array.from({ length: 1000 }, (_, index) => String(index));
  agent.session.send({ type: "journal", epoch: "noise-epoch", sequence: 1, entries: counted.map(entry) });
  agent.session.send({ type: "journal", epoch: "noise-epoch", sequence: 1001, entries: [entry(attack)] });
  const messages = async () =>
    (await json("get events --cluster noisy --type Warning --limit 0")).items
      .filter(({ reason }: { reason: string }) => reason === "Noise").map((
        { message }: { message: string },
      ) => message);
  await waitUntil(async () => assert.deepEqual(await messages(), [...counted, attack]));
  for (
    const line of [
      "describe cluster noisy",
      ...["", " -o json", " -o yaml"].map((flag) => `get events --cluster noisy --limit 1${flag}`),
    ]
  ) {
    const text = await stdoutOf(cli(line));
    assert.match(text, /.forged row/);
    assert.doesNotMatch(text.replaceAll("\n", ""), /[\p{Cc}\u202e]/u);
  }
});

Deno.test("a rollout is promoted, paused, resumed, stopped by a failure and undone", async () => {
  await using _canary = await ScriptedAgent.join(hub, "roll-1", { test: "roll", ring: "canary" });
  await using rest = await ScriptedAgent.join(hub, "roll-2", { test: "roll" });
  const stages = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }, {
    name: "fleet",
    manual: true,
  }];
  const apply = (...script: Parameters<typeof scripted>) =>
    cli("apply -f - --wait", [placement("roll", { resources: scripted(...script), rollout: { stages } })]);

  assert.match((await exits(0, apply("good"))).stderr, /waits at a manual stage[^]*rollout promote roll/);
  await exits(0, cli("rollout pause roll"));
  assert.match((await exits(1, cli("rollout status roll"))).stderr, /is paused[^]*rollout resume roll/);
  await exits(0, cli("rollout resume roll"));
  assert.match(await stdoutOf(cli("rollout status roll --no-wait")), /AwaitingPromotion/);
  await exits(0, cli("rollout promote roll --wait"));
  await fails(cli("rollout promote roll"), /does not wait for a promotion/, 1);

  assert.match(
    (await exits(1, apply("bad", "Stalled"))).stderr,
    /revision 2 failed[^]*roll-1 +Failed[^]*describe cluster roll-1/,
  );
  await exits(0, cli("rollout undo roll --wait"));
  assert.deepEqual(rest.versions, ["good"]);
  await matchesGolden("history.txt", await stdoutOf(cli("rollout history roll")));
  await matchesGolden("audit.txt", await stdoutOf(cli("get audit --placement roll")));
});

Deno.test("promote refuses to cut a soak short, until it is forced", async () => {
  await using _canary = await ScriptedAgent.join(hub, "force-1", { test: "force", ring: "canary" });
  await using rest = await ScriptedAgent.join(hub, "force-2", { test: "force" });
  const stages = [{ clusterSelector: { matchLabels: { ring: "canary" } }, soak: "1h" }, {}];
  await exits(0, cli("apply -f -", [placement("force", { resources: scripted("1"), rollout: { stages } })]));
  await hub.rollout("force", { phase: "Soaking" });
  await fails(cli("rollout promote force"), /--force/, 1);
  assert.deepEqual(rest.versions, []);
  await exits(0, cli("rollout promote force --force"));
  await exits(0, cli("rollout status force"));
  assert.deepEqual(rest.versions, ["1"]);
});

Deno.test("--wait exits 1 on a timeout, and when the hub rolls the revision back", async () => {
  await using _agent = await ScriptedAgent.join(hub, "back-1", { test: "back" });
  const version = (
    ...script: Parameters<typeof scripted>
  ) => [placement("back", { resources: scripted(...script), rollout: { onFailure: "Rollback" } })];
  await exits(0, cli("apply -f - --wait", version("good")));
  assert.match(
    (await exits(1, cli("apply -f - --wait", version("bad", "Stalled")))).stderr,
    /✘ back revision 2 failed/,
  );
  assert.match(
    (await exits(1, cli("apply -f - --wait --timeout 100ms", version("slow", "Reconciling")))).stderr,
    /is not done after/,
  );
});

Deno.test("--wait exits 1 when a newer revision replaces its own, and does not wait for an offline cluster", async () => {
  await using _online = await ScriptedAgent.join(hub, "race-1", { test: "race" });
  await using offline = await ScriptedAgent.join(hub, "race-2", { test: "race" });
  const waiting = cli("apply -f - --wait", [placement("race", { resources: scripted("1", "Reconciling") })]);
  await hub.target("race-1", "race", { deliveredRevision: 1 });
  await hub.apply(placement("race", { resources: scripted("2") }));
  assert.match((await exits(1, waiting)).stderr, /revision 1 did not finish, and revision 2 replaced it/);
  await hub.rollout("race", { phase: "Complete" });
  await offline.disconnect();
  await hub.target("race-2", "race", { state: "Stale" });
  assert.match((await exits(0, cli("delete placement race --wait"))).stderr, /race-2 +Stale[^]*catch up/);
});

Deno.test("a terminal gets colour and a block that redraws, and NO_COLOR takes the colour away", async () => {
  await using _agent = await ScriptedAgent.join(hub, "tty-1", { test: "tty" });
  await hub.apply(placement("tty", { resources: scripted("1", "Reconciling") }));
  const status = async (env = {}, timeout = "100ms") =>
    (await exits(1, onTerminal(`farspoke rollout status tty --timeout ${timeout}`, { ...onHub, ...env })))
      .stdout.replaceAll("\x1b", "ESC");
  // It redraws only if the hub's first answer comes before the timeout.
  assert.match(await status({}, "5s"), /ESC\[36mProgressing[^]*▒[^]*ESC\[2A/);
  assert.doesNotMatch(await status({ NO_COLOR: "1" }), /ESC\[\d+m/);
  assert.doesNotMatch(await status({ TERM: "dumb" }), /ESC/);
});

Deno.test("label, secret, render --cluster, revoke and delete work on one cluster", async () => {
  await using agent = await ScriptedAgent.join(hub, "life-1", { old: "x" });
  const life = [
    placement("life", {
      secrets: ["pin"],
      resources: [{ template: configMap("c", { who: "${{ cluster.name }}" }) }],
    }),
  ];
  await exits(0, cli("apply -f -", life));
  assert.match(await stdoutOf(cli("label cluster life-1 test=life old-")), /gains 1 cluster: life-1/);
  assert.deepEqual((await json("describe cluster life-1")).labels, { test: "life" });
  await fails(cli("label cluster life-1 ring"), /ring=VALUE/);

  await fails(cli("render -f - --cluster life-1", life), /the secret pin is not set/, 1);
  const set = await exits(0, cli("secret set pin --cluster life-1 -f - --wait", "canary\r\n"));
  assert.doesNotMatch(set.stdout + set.stderr, /canary/);
  assert.deepEqual(agent.lastDelivery?.secrets, { pin: "canary" });
  await exits(0, cli("secret set pin --cluster life-1 -f - --wait", "two\nlines\n"));
  assert.deepEqual(agent.lastDelivery?.secrets, { pin: "two\nlines\n" });
  await fails(cli("secret set pin -f -", "\n"), /must not be empty/);
  await fails(
    hub.cli(["secret", "set", "pin", "-f", "-"], { stdin: new Uint8Array([0xc3, 0x28]) }),
    /not valid UTF-8/,
  );
  assert.match(await stdoutOf(cli("render -f - --cluster life-1", life)), /who: life-1/);
  assert.deepEqual(await names("secret list --cluster life-1"), ["pin"]);
  await exits(0, cli("secret delete pin --cluster life-1"));
  assert.deepEqual(await names("secret list --cluster life-1"), []);

  await exits(0, cli("revoke cluster life-1"));
  await agent.session.closed;
  assert.match(
    await stdoutOf(cli("describe cluster life-1 --secrets")),
    /Revoked[^]*Secrets ever sent:\n.*\n +pin +life/,
  );
  await exits(0, cli("delete cluster life-1"));
  await fails(cli("get cluster life-1"), /not found/);
});

Deno.test("bash, zsh and fish complete commands, flags, choices, files and the hub's names", async () => {
  await hub.apply(clusterOf("tab-one"), clusterOf("tab-two"));
  await using directory = await directoryWith({
    "fleet.yaml": "",
    "zsh.zsh": await readFile(new URL("complete.zsh", import.meta.url)),
  });
  const options = { env: { ...onHub, SHELL: await findProgram("zsh") }, cwd: directory.path };
  const bash =
    'source <(farspoke completion bash); COMP_WORDS=($0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _farspoke; echo "${COMPREPLY[@]}"';
  const cases = {
    "farspoke rollout prom": "promote",
    "farspoke apply --pru": "--prune",
    "farspoke get clusters -o ya": "yaml",
    "farspoke describe cluster tab-t": "tab-two",
    "farspoke apply -f fle": "fleet.yaml",
  };
  const [fish, zsh] = [await findProgram("fish"), await findProgram("zsh")];
  for (const [line, word] of Object.entries(cases)) {
    // A hub that takes over 2 s gives no names, by design, so only they may need another Tab.
    const completes = (shell: string, args: string[], check: (output: string) => void) =>
      waitUntil(async () => check(await stdoutOf(inShell(shell, args, options))), {
        timeoutMs: word === "tab-two" ? 30_000 : 0,
      });
    const isFile = word === "fleet.yaml";
    await completes("bash", ["-c", bash, line], (text) => assert.equal(text, isFile ? "\n" : `${word}\n`));
    const script = `farspoke completion fish | source; complete -C '${line}'`;
    await completes(fish, ["-c", script], (text) => assert.equal(text.split(/[\t\n]/)[0], word));
    await completes(
      zsh,
      ["-f", "zsh.zsh", line],
      (text) => assert.equal(text.trim().split(" ").at(-1), word),
    );
  }
});
