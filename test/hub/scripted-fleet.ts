/** A small fleet of scripted agents, for tests of rollouts. */
import { type PlacementInput, placementOf, startTestHub, type TestHub } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

export const CANARY = { clusterSelector: { matchLabels: { ring: "canary" } } };
export type Rollout = NonNullable<PlacementInput["spec"]["rollout"]>;

/** A hub with one canary and `size` other clusters, all Ready at v1 under this policy. */
export async function startFleet(
  rollout: Rollout | undefined,
  size = 2,
  spec: Partial<PlacementInput["spec"]> = {},
  startHub: () => Promise<TestHub> = startTestHub,
) {
  const stack = new AsyncDisposableStack();
  const hub = stack.use(await startHub());
  const canary = stack.use(await ScriptedAgent.join(hub, "canary", { ring: "canary", app: "yes" }));
  const shops: ScriptedAgent[] = [];
  for (let n = 1; n <= size; n++) {
    shops.push(stack.use(await ScriptedAgent.join(hub, `shop-${n}`, { app: "yes" })));
  }
  const app = (resources: PlacementInput["spec"]["resources"], policy = rollout) =>
    placementOf("app", {
      clusterSelectors: [{ matchLabels: { app: "yes" } }],
      ...spec,
      resources,
      rollout: policy,
    });
  for (const name of spec.secrets ?? []) await hub.call("setSecret", { name, value: "first" });
  await hub.apply(app(scripted("v1"), {}));
  await hub.rollout("app", { phase: "Complete" });
  await hub.apply(app(scripted("v1")));
  await hub.rollout("app", { phase: "Complete", revision: 2 });
  const offline = async (agent: ScriptedAgent) => {
    await agent.disconnect();
    await hub.target(agent.name, "app", { state: "Stale" });
  };
  return { hub, canary, shops, app, offline, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}
