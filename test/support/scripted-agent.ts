/** An agent's end of the real link with no cluster behind it, for tests of what the hub decides. */
import { randomUUID } from "node:crypto";
import {
  type AckMessage,
  type AgentMessage,
  CAPABILITIES,
  CAPABILITY_FIELDS,
  type ClusterMessage,
  type DeliverMessage,
  type Health,
  highestSerial,
  type HubMessage,
  type PlacementState,
  type RemoveMessage,
} from "../../src/api/wire.ts";
import { unpackContent } from "../../src/link/chunks.ts";
import { dialHub } from "../../src/link/dial.ts";
import { generateKeys, type KeyRing, loadKeys } from "../../src/link/keys.ts";
import type { AgentSession } from "../../src/link/session.ts";
import { decodeJoinToken, type JoinToken } from "../../src/link/token.ts";
import { waitUntil } from "./wait-until.ts";
import type { PlacementInput, TestHub } from "./hub.ts";

/** A ConfigMap that tells scripted agents how to fare: with a health state, or `Cut` to lose the link. */
export function scripted(
  version: string,
  fate: Health["state"] | "Cut" = "Ready",
): PlacementInput["spec"]["resources"] {
  return [{
    template: { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "app" }, data: { version, fate } },
  }];
}

function scriptOf({ chunks = [] }: DeliverMessage): { version?: string; fate?: Health["state"] | "Cut" } {
  return Object(unpackContent(chunks)[0]?.template?.data);
}

export class ScriptedAgent implements AsyncDisposable {
  readonly received: (DeliverMessage | RemoveMessage)[] = [];
  readonly records: ClusterMessage[] = [];
  readonly acks: AckMessage[] = [];
  readonly held = new Map<string, PlacementState>();
  instance: string = randomUUID();
  session!: AgentSession;
  /** Like a real agent, it rejects an order with a field of any other capability. */
  capabilities: readonly string[] = CAPABILITIES;
  /** Overrides what deliveries say. */
  fate?: Health["state"] | "Cut" | "Window";

  constructor(readonly name: string, readonly token: JoinToken, readonly keys: KeyRing) {}

  static async create(name: string, token: string): Promise<ScriptedAgent> {
    return new ScriptedAgent(name, decodeJoinToken(token), await loadKeys(await generateKeys()));
  }

  /** Enrols with a new token, and waits until the hub has its report. */
  static async join(hub: TestHub, name: string, labels: Record<string, string> = {}): Promise<ScriptedAgent> {
    const agent = await ScriptedAgent.create(name, await hub.joinToken({ cluster: name, labels }));
    await agent.connect();
    await agent.flush();
    return agent;
  }

  /** The `version` of each delivery in order, and "removed" for a tombstone. */
  get versions(): (string | undefined)[] {
    return this.received.map((message) => message.type === "remove" ? "removed" : scriptOf(message).version);
  }

  get lastDelivery(): DeliverMessage | undefined {
    return this.received.findLast((message) => message.type === "deliver");
  }

  get status(): AgentMessage[] {
    const clusterSerial = this.records.at(-1)?.serial;
    return [
      { type: "agent", facts: { agentVersion: "test" }, problems: [], clusterSerial },
      { type: "placements", whole: true, items: [...this.held.values()] },
    ];
  }

  async connect(
    { url = this.token.url, heartbeatMs }: { url?: string; heartbeatMs?: number } = {},
  ): Promise<void> {
    const { keys, instance, name, capabilities, token: { ca, hub, secret } } = this;
    const enrolment = { secret, name, defaultName: name };
    this.session = await dialHub({ url, ca, hub, keys, instance, enrolment, capabilities, heartbeatMs });
    this.session.listen((message) => this.take(message as HubMessage));
    for (const message of this.status) this.session.send(message);
  }

  /** Resolves once the hub has committed all that was sent, by a round trip through the journal. */
  async flush(): Promise<void> {
    const acks = this.acks.length;
    const entries = [{ at: Date.now(), type: "Normal" as const, reason: "Flush", message: "" }];
    this.session.send({ type: "journal", epoch: "flushing", sequence: 1, entries });
    await waitUntil(() => this.acks.length > acks);
  }

  async disconnect(): Promise<void> {
    this.session?.close("Stopped", "The test hung up");
    await this.session?.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.disconnect();
  }

  setHealth(
    placement: string,
    state: Health["state"],
    reason: string = state === "Stalled" ? "Unhealthy" : state,
  ): void {
    this.#report({ ...this.held.get(placement)!, health: { state, reason, message: "As scripted" } });
  }

  take(message: HubMessage): void {
    if (message.type === "ack") this.acks.push(message);
    if (message.type === "cluster") this.records.push(message);
    if (message.type === "recall") {
      const { waiting, ...rest } = this.held.get(message.placement)!;
      if (waiting?.serial === message.serial) this.#report(rest);
    }
    if (message.type !== "deliver" && message.type !== "remove") return;
    this.received.push(message);
    const { placement } = message;
    const held = this.held.get(placement);
    const unknownField = Object.entries(CAPABILITY_FIELDS)
      .flatMap(([capability, fields]) => this.capabilities.includes(capability) ? [] : fields)
      .find((field) => field in message);
    if (unknownField) {
      const id = message.type === "remove"
        ? { serial: message.removes }
        : { serial: message.serial, revision: message.revision };
      const rejected = { ...id, reason: "AgentTooOld", message: `Unknown field ${unknownField}` };
      return this.#report({ ...held, placement, rejected });
    }
    if (message.type === "remove") {
      if (highestSerial(held) <= message.removes) this.#report({ placement, removed: message.removes });
      return;
    }
    const { serial, revision, digest } = message;
    const released = message.ignoreWindow && held?.waiting?.serial === serial;
    if (serial <= highestSerial(held) && !held?.damaged && !released) return;
    const fate = (released ? undefined : this.fate) ?? scriptOf(message).fate ?? "Ready";
    if (fate === "Window") {
      const until = Date.now() + 3_600_000;
      return this.#report({
        ...held,
        placement,
        waiting: { serial, revision, reason: fate, message: "Later", until },
      });
    }
    const delivered = { serial, revision, digest };
    this.held.set(placement, { placement, delivered, applied: fate === "Ready" ? delivered : held?.applied });
    this.setHealth(placement, fate === "Cut" ? "Reconciling" : fate);
    if (fate === "Cut") this.session.close("Cut", "The delivery cut the link");
  }

  #report(state: PlacementState): void {
    this.held.set(state.placement, state);
    this.session?.send({ type: "placements", whole: false, items: [state] });
  }
}
