/** An agent with the real link code and no cluster: it takes each delivery, and says that it is Ready. */
import { setTimeout as sleep } from "node:timers/promises";
import type { DeliverMessage, PlacementState } from "../../../src/api/wire.ts";
import { inflateChunk } from "../../../src/link/chunks.ts";
import { dialHub } from "../../../src/link/dial.ts";
import { generateKeys, type KeyRing, loadKeys, random32 } from "../../../src/link/keys.ts";
import { redialDelay } from "../../../src/link/redial.ts";
import type { AgentSession } from "../../../src/link/session.ts";
import type { JoinToken } from "../../../src/link/token.ts";
import { Wants } from "../../../src/link/wants.ts";

/** Shared by the agents of a fleet. */
export class Tally {
  connected = 0;
  sessions = 0;
  deliveries = 0;
  failedDials = 0;
}

export class SimulatedAgent {
  session!: AgentSession;
  readonly #instance = random32();
  readonly #epoch = random32().slice(0, 16);
  readonly #placements = new Map<string, PlacementState>();
  #sequence = 0;
  #clusterSerial?: number;

  private constructor(
    private readonly token: JoinToken,
    private readonly keys: KeyRing,
    private readonly tally: Tally,
  ) {}

  static async enrol(token: JoinToken, name: string, tally = new Tally()): Promise<SimulatedAgent> {
    const agent = new SimulatedAgent(token, await loadKeys(await generateKeys()), tally);
    await agent.#dial(name);
    return agent;
  }

  /** Redials for ever, at the real agent's pace. */
  async stayConnected(): Promise<never> {
    while (true) {
      await this.session.closed;
      this.tally.connected--;
      for (let failures = 0; !this.session.open; failures++) {
        await sleep(redialDelay(failures));
        await this.#dial().catch(() => this.tally.failedDials++);
      }
    }
  }

  async #dial(enrolAs?: string): Promise<void> {
    const { url, ca, hub, secret } = this.token;
    const enrolment = enrolAs ? { secret, name: enrolAs, defaultName: enrolAs } : undefined;
    const session = await dialHub({ url, ca, hub, keys: this.keys, instance: this.#instance, enrolment });
    this.session = session;
    this.tally.connected++;
    this.tally.sessions++;
    const wants = new Wants(session);
    session.listen((message) => {
      if (message.type === "cluster") this.#clusterSerial = message.serial;
      if (message.type === "chunks") wants.receive(message);
      // Not awaited, since its chunks come through this handler. A failure ends the process.
      if (message.type === "deliver") this.#take(message, wants);
    });
    const facts = { agentVersion: "simulated" };
    session.send({ type: "agent", facts, problems: [], clusterSerial: this.#clusterSerial });
    session.send({ type: "placements", whole: true, items: [...this.#placements.values()] });
    session.send({ type: "resources", whole: true, items: [] });
  }

  /** Sends what a real agent does: the acknowledgement, the Bundle's health, and its transition. */
  async #take(delivery: DeliverMessage, wants: Wants): Promise<void> {
    const { placement, serial, revision, digest, content } = delivery;
    (await Promise.all(content.map(wants.fetcherFor(delivery)))).forEach(inflateChunk);
    const delivered = { serial, revision, digest };
    const ready = { reason: "Ready", message: "Every object is applied and healthy" };
    const state = { placement, delivered, applied: delivered, health: { state: "Ready" as const, ...ready } };
    this.#placements.set(placement, state);
    this.session.send({ type: "placements", whole: false, items: [{ placement, delivered }] });
    this.session.send({ type: "placements", whole: false, items: [state] });
    const previous = this.#sequence ? { epoch: this.#epoch, sequence: this.#sequence } : undefined;
    this.session.send({
      type: "journal",
      epoch: this.#epoch,
      sequence: ++this.#sequence,
      previous,
      entries: [{ at: Date.now(), resource: { kind: "Bundle", name: placement }, type: "Normal", ...ready }],
    });
    this.tally.deliveries++;
  }
}
