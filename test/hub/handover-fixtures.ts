/** Builders and wait functions for tests of the fields that the hub computes for an order. */
import type { Labels } from "../../src/api/object.ts";
import type { ResourceItem } from "../../src/api/owner.ts";
import type { DeliverMessage, RemoveMessage } from "../../src/api/wire.ts";
import { waitUntil } from "../support/wait-until.ts";
import { type PlacementInput, placementOf, startTestHub, type TestHub } from "../support/hub.ts";
import { ScriptedAgent } from "../support/scripted-agent.ts";

export const ORPHAN: Labels = { "farspoke.io/deletion-policy": "Orphan" };
export const KEEP: Labels = { "helm.sh/resource-policy": "keep" };

export function createItem(name: string, annotations?: Labels, kind: string = "ConfigMap"): ResourceItem {
  return { manifest: { apiVersion: "v1", kind, metadata: { name, annotations } } };
}

export function createTemplate(name: string, forEach?: string): ResourceItem {
  return { template: { apiVersion: "v1", kind: "ConfigMap", metadata: { name } }, forEach };
}

/** A string in `items` is the name of a ConfigMap. */
export function createPlacement(
  name: string,
  items: (string | ResourceItem)[],
  spec: Partial<PlacementInput["spec"]> = {},
): PlacementInput {
  const resources = items.map((item) => typeof item === "string" ? createItem(item) : item);
  return placementOf(name, { resources, ...spec });
}

export interface SingleClusterFleet extends AsyncDisposable {
  hub: TestHub;
  agent: ScriptedAgent;
  /** Applies `placements`, and waits until the hub has recorded the agent's reply to each. */
  applyAndWait(...placements: PlacementInput[]): Promise<void>;
  /** Waits for the delivery of `revision`. */
  waitForDelivery(placement: string, revision: number): Promise<DeliverMessage>;
  waitForTombstone(placement: string): Promise<RemoveMessage>;
}

/** Starts a hub with the connected cluster `shop`, which has the label `app: old`. */
export async function startSingleClusterFleet(capabilities?: string[]): Promise<SingleClusterFleet> {
  const hub = await startTestHub();
  const agent = await ScriptedAgent.create(
    "shop",
    await hub.joinToken({ cluster: "shop", labels: { app: "old" } }),
  );
  agent.capabilities = capabilities ?? agent.capabilities;
  await agent.connect();
  await agent.flush();

  function waitForDelivery(placement: string, revision: number): Promise<DeliverMessage> {
    return waitUntil(() =>
      agent.received.filter((order) => order.type === "deliver")
        .findLast((order) => order.placement === placement && order.revision === revision) ?? false
    ) as Promise<DeliverMessage>;
  }

  return {
    hub,
    agent,
    waitForDelivery,
    waitForTombstone: (placement) =>
      waitUntil(() =>
        agent.received.findLast((order) => order.type === "remove" && order.placement === placement) ?? false
      ) as Promise<RemoveMessage>,
    async applyAndWait(...placements: PlacementInput[]): Promise<void> {
      for (const { name, revision } of await hub.apply(...placements)) await waitForDelivery(name, revision!);
      await agent.flush();
    },
    async [Symbol.asyncDispose](): Promise<void> {
      await agent.disconnect();
      await hub.stop();
    },
  };
}
