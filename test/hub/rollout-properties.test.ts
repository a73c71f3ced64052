/** Random histories of operators, agents and time, run through the hub's own operations on a state in memory. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import type { RolloutPolicy } from "../../src/api/placement.ts";
import { highestSerial } from "../../src/api/wire.ts";
import { endSession, recordSignOfLife, startSession } from "../../src/hub/gateway/presence.ts";
import { errandOf } from "../../src/hub/gateway/outbox.ts";
import { takeReport } from "../../src/hub/gateway/reports.ts";
import { newCluster, saveCluster } from "../../src/hub/operations/clusters.ts";
import { conclude } from "../../src/hub/operations/conclude.ts";
import { pause, promote, resume, undo } from "../../src/hub/operations/rollouts.ts";
import { Refusal } from "../../src/hub/refusal.ts";
import { advance } from "../../src/hub/rollout/advance.ts";
import { addRevision } from "../../src/hub/rollout/revisions.ts";
import {
  type Kind,
  newestOf,
  newState,
  presenceOf,
  settingsOf,
  type State,
} from "../../src/hub/store/records.ts";
import { Transaction } from "../../src/hub/store/transaction.ts";
import { Vault } from "../../src/hub/store/vault.ts";
import { placementSummary } from "../../src/hub/views/placements.ts";

const MINUTE = 60_000;
const CLUSTERS = ["c0", "c1", "c2", "c3", "c4", "c5"];
/** The stage of a cluster, by its ring. */
const stageOf = (cluster: string) => Math.floor(Number(cluster[1]) / 2);
const vault = new Vault("a key of the tests, long enough to be one");

const stage = fc.record({
  soak: fc.constantFrom("1m", "10m"),
  minSucceeded: fc.constantFrom<number | string>(1, "50%", "100%"),
  maxConcurrent: fc.constantFrom<number | string>(1, "50%"),
  manual: fc.boolean(),
}, { requiredKeys: [] });

const policies: fc.Arbitrary<RolloutPolicy> = fc.record({
  stages: fc.tuple(stage, stage, stage).map((stages) =>
    stages.map((fields, ring) => ({
      ...fields,
      ...ring < 2 && { clusterSelector: { matchLabels: { ring: `${ring}` } } },
    }))
  ),
  progressDeadline: fc.constant("15m"),
  maxFailed: fc.constantFrom<number | string>(0, 1, "50%"),
  onFailure: fc.constantFrom("Pause" as const, "Rollback" as const),
  ignoreWindows: fc.constant(false),
});

const ACTIONS = {
  work: 12,
  settle: 6,
  wait: 6,
  promote: 4,
  apply: 2,
  toggle: 3,
  stall: 1,
  refuseWrite: 1,
  values: 2,
  label: 1,
  pause: 1,
  resume: 3,
  undo: 1,
} as const;
const actions = fc.array(
  fc.record({
    type: fc.oneof(
      ...Object.entries(ACTIONS).map(([type, weight]) => ({
        weight,
        arbitrary: fc.constant(type as keyof typeof ACTIONS),
      })),
    ),
    cluster: fc.constantFrom(...CLUSTERS),
    minutes: fc.constantFrom(1, 5, 20),
  }),
  { minLength: 40, maxLength: 120 },
);
type Action = { type: keyof typeof ACTIONS; cluster: string; minutes: number };

/** The state as a hub that has just started would read it: from JSON, in another order. */
function reloaded(state: State): State {
  const fresh = newState();
  for (const kind of Object.keys(state) as Kind[]) {
    for (const { scope, name, record } of [...state[kind].changes()].reverse()) {
      fresh[kind].set(name, JSON.parse(JSON.stringify(record)), scope);
    }
  }
  return fresh;
}

class World {
  state = newState();
  now = 1_800_000_000_000;
  #counter = 0;

  /** `observe` sees each step of the hub that may assign something. */
  constructor(
    readonly policy: RolloutPolicy,
    readonly observe: (transaction: Transaction) => void = () => {},
  ) {
    for (const name of CLUSTERS) {
      const cluster = { ...newCluster(name), enrolment: { keyId: name, at: 0 } };
      this.#write((change) =>
        saveCluster(change, cluster, { labels: { ring: `${stageOf(name)}`, app: "yes" } })
      );
      this.act({ type: "toggle", cluster: name, minutes: 0 });
    }
    this.act({ type: "apply", cluster: "c0", minutes: 0 });
  }

  get placement() {
    return this.state.placements.get("app")!;
  }

  #write<T>(change: (transaction: Transaction) => T): T | undefined {
    const transaction = new Transaction(this.state, vault, this.now);
    try {
      const result = change(transaction);
      this.observe(transaction);
      for (const table of Object.values(transaction.state)) table.mergeIntoParent();
      return result;
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }

  /** The agent takes what it is owed, or else finishes what it has. */
  #work(cluster: string, end: "Ready" | "Stalled", reason: string = "Unhealthy"): void {
    const { session } = presenceOf(this.state, cluster);
    if (!session) return;
    if (session.polled) this.#write((change) => recordSignOfLife(change, cluster));
    const target = this.state.targets.get("app", cluster);
    const errand = errandOf(this.state, this.state.clusters.get(cluster)!, "app", target);
    const assignment = errand?.type === "assign" ? errand.assignment : undefined;
    const delivered = assignment?.delivery
      ? { serial: assignment.serial, revision: assignment.revision, digest: assignment.delivery.digest }
      : target?.report?.delivered;
    const health = { state: assignment ? "Reconciling" as const : end, reason, message: "" };
    const item = assignment && !assignment.delivery
      ? { removed: assignment.serial }
      : delivered && { delivered, health };
    if (!item) return;
    this.#write((change) =>
      takeReport(change, cluster, {
        type: "placements",
        whole: false,
        items: [{ placement: "app", ...item }],
      })
    );
  }

  act({ type, cluster, minutes }: Action): void {
    this.now += 1;
    const record = this.state.clusters.get(cluster)!;
    const settle = (change: Transaction) =>
      conclude(change, { actor: "", cause: "", maxRemovals: 9, clusters: [cluster] });
    if (type === "wait") this.now += minutes * MINUTE;
    else if (type === "work" || type === "stall") this.#work(cluster, type === "work" ? "Ready" : "Stalled");
    else if (type === "refuseWrite") this.#work(cluster, "Stalled", "Invalid");
    else if (type === "settle") { for (const name of [...CLUSTERS, ...CLUSTERS]) this.#work(name, "Ready"); }
    else {
      this.#write((change) => {
        switch (type) {
          case "apply": {
            const blank = { name: "app", set: "", labels: {}, annotations: {}, revisions: [], forgotten: 0 };
            const placement = this.placement ??
              { ...blank, rollout: { stage: 0, promoted: -1, excused: [] } };
            const spec = {
              content: `v${++this.#counter}`,
              readsCluster: true,
              secrets: {},
              policy: this.policy,
            };
            return addRevision(change, placement, { ...spec, selectors: [{ matchLabels: { app: "yes" } }] }, {
              actor: "",
              cause: "",
            });
          }
          case "toggle": {
            if (presenceOf(this.state, cluster).session) {
              return endSession(change, cluster, { reason: "Gone", message: "" });
            }
            startSession(change, cluster, { id: "", replica: "", instance: "", since: this.now }, MINUTE);
            const items = this.state.targets.values(cluster).flatMap(({ report }) => report ?? []);
            return takeReport(change, cluster, { type: "placements", whole: true, items });
          }
          case "values":
            saveCluster(change, record, { values: `values${++this.#counter}` });
            return settle(change);
          case "label": {
            const { labels } = settingsOf(record);
            saveCluster(change, record, { labels: { ...labels, app: labels.app === "yes" ? "no" : "yes" } });
            return settle(change);
          }
          case "pause":
            return pause(change, this.placement, "me");
          case "resume":
            return resume(change, this.placement);
          case "promote":
            return promote(change, this.placement, false);
          case "undo":
            return undo(change, this.placement, undefined, "me");
        }
      });
    }
    for (let rounds = 0; this.#write((change) => advance(change, "app"))! <= this.now; rounds++) {
      assert.ok(rounds < 10, "the decision comes to rest");
    }
  }
}

const options = { seed: 20_240_607, numRuns: 250 };

Deno.test("no cluster gets a revision that its stage has not reached, or goes back to an older one", async () => {
  const seen = { lastStage: 0, complete: 0, stopped: 0 };
  await fc.assert(
    fc.property(policies, actions, (policy, history) => {
      /** The model: the stages in which each content has been Ready, and since when. */
      const firstReady = new Map<string, number>();
      /** Labels can empty a stage for a while, which the model does not follow. */
      let relabelled = false;
      const world = new World(policy, ({ state, before, now }) => {
        const placement = state.placements.get("app");
        for (const { scope: cluster, record } of state.targets.changes()) {
          const old = before.targets.get("app", cluster);
          const { assigned, report } = record!;
          if (report?.health?.state === "Ready") {
            const key = `${report.delivered!.digest!.split(".")[0]} ${stageOf(cluster)}`;
            if (!firstReady.has(key)) firstReady.set(key, now);
          }
          if (assigned === old?.assigned || !assigned || !placement) continue;
          assert.ok(assigned.revision >= (old?.assigned?.revision ?? 0), "revisions only go up");
          if (assigned.delivery) {
            assert.ok(assigned.serial > highestSerial(old?.report), "serials only go up");
          }
          if (assigned.revision === placement.stable) continue;

          const { rollout } = placement;
          const own = policy.stages![stageOf(cluster)]!;
          assert.equal(
            assigned.revision,
            newestOf(placement).number,
            "only the newest or the last complete one",
          );
          assert.ok(stageOf(cluster) <= rollout.stage, "its stage has been reached");
          assert.deepEqual(
            [rollout.pausedBy, rollout.failure],
            [undefined, undefined],
            "the rollout is running",
          );
          if (own.manual && stageOf(cluster) === rollout.stage) {
            assert.ok(rollout.promoted >= rollout.stage, "promoted");
          }
          if (stageOf(cluster) === 2) seen.lastStage++;

          // Whatever the hub's bookkeeping says: content that never completed was soaked in every earlier stage.
          const content = assigned.delivery?.content;
          const proven = placement.revisions.some((revision) =>
            revision.content === content && revision.outcome === "Complete"
          );
          for (let earlier = 0; content && !proven && !relabelled && earlier < stageOf(cluster); earlier++) {
            const soak = rollout.undo ? 0 : parseInt(policy.stages![earlier]!.soak ?? "0") * MINUTE;
            assert.ok(now >= (firstReady.get(`${content} ${earlier}`) ?? Infinity) + soak, "soaked");
          }
        }
      });
      for (const action of history) {
        relabelled ||= action.type === "label";
        world.act(action);
        if (world.placement.rollout.complete) seen.complete++;
        if (world.placement.rollout.failure) seen.stopped++;
      }
    }),
    options,
  );
  assert.ok(Object.values(seen).every((times) => times > 50), `the histories reach ${JSON.stringify(seen)}`);
});

Deno.test("a restart of the hub at any point changes nothing", async () => {
  await fc.assert(
    fc.property(policies, actions, (policy, history) => {
      const [steady, restarting] = [new World(policy), new World(policy)];
      const outcome = ({ state, placement }: World) =>
        JSON.parse(JSON.stringify([placement, CLUSTERS.map((name) => state.targets.get("app", name))]));
      for (const action of history) {
        restarting.state = reloaded(restarting.state);
        steady.act(action);
        restarting.act(action);
      }
      assert.deepEqual(outcome(restarting), outcome(steady));
    }),
    { ...options, numRuns: 80 },
  );
});

Deno.test("whatever came before, a good revision on a healthy fleet completes everywhere", async () => {
  await fc.assert(
    fc.property(policies, actions, (policy, history) => {
      const world = new World(policy);
      const act = (type: Action["type"], cluster = "c0") => world.act({ type, cluster, minutes: 5 });
      for (const action of history) world.act(action);
      for (const name of CLUSTERS) {
        if (!presenceOf(world.state, name).session) act("toggle", name);
        if (settingsOf(world.state.clusters.get(name)!).labels.app === "no") act("label", name);
      }
      for (const type of ["settle", "resume", "apply"] as const) act(type);
      for (let round = 0; round < 20; round++) {
        for (const type of ["settle", "settle", "wait", "promote"] as const) {
          act(type);
        }
      }
      assert.ok(world.placement.rollout.complete);
      for (const name of CLUSTERS) {
        const { assigned, report } = world.state.targets.get("app", name)!;
        assert.equal(report?.delivered?.serial, assigned?.serial);
        assert.equal(assigned?.delivery?.content, newestOf(world.placement).content);
        assert.equal(assigned?.delivery?.settings, settingsOf(world.state.clusters.get(name)!).since);
      }
    }),
    { ...options, numRuns: 100 },
  );
});

Deno.test("an outcome is shown only once it is on record, so that the next apply or resume builds on it", () => {
  for (const [type, end] of [["work", "Complete"], ["stall", "Failed"]] as const) {
    const shown = new Set<string>();
    const policy = {
      progressDeadline: "87600h",
      maxFailed: 0,
      onFailure: "Pause",
      ignoreWindows: false,
    } as const;
    const world = new World(policy, ({ state }) => {
      const placement = state.placements.get("app");
      if (!placement) return;
      const { phase } = placementSummary(state, placement);
      shown.add(phase);
      assert.equal(phase === end, newestOf(placement).outcome === end);
    });
    for (const cluster of [...CLUSTERS, ...CLUSTERS]) world.act({ type, cluster, minutes: 0 });
    assert.ok(shown.has(end));
  }
});
