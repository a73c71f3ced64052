/** A hub's end of the real link that admits anyone, and says only what a test tells it to. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:https";
import { type WebSocket, WebSocketServer } from "ws";
import { messageOf } from "../../src/api/logger.ts";
import type { ResourceItem } from "../../src/api/owner.ts";
import type { AgentMessage, DeliverMessage, PlacementState } from "../../src/api/wire.ts";
import { acceptAgent, type Applicant } from "../../src/link/accept.ts";
import { packContent } from "../../src/link/chunks.ts";
import { dialHub, type DialOptions } from "../../src/link/dial.ts";
import { generateKeys, type KeyRing, loadKeys } from "../../src/link/keys.ts";
import { MAX_FRAME_BYTES } from "../../src/link/limits.ts";
import { Offers } from "../../src/link/offers.ts";
import type { AgentSession, HubSession } from "../../src/link/session.ts";
import { encodeJoinToken, newTokenSecret } from "../../src/link/token.ts";
import { createAuthority } from "./authority.ts";
import { waitUntil } from "./wait-until.ts";
import { freePort } from "./ports.ts";

export const newKeys = async (): Promise<KeyRing> => await loadKeys(await generateKeys());

export class ScriptedHub implements Disposable {
  readonly port: number = freePort();
  readonly url: string = `https://127.0.0.1:${this.port}`;
  readonly applicants: Applicant[] = [];
  readonly sessions: HubSession[] = [];
  readonly received: AgentMessage[] = [];
  /** Why handshakes failed. */
  readonly failures: string[] = [];
  /** What the agent of the latest session holds, once it has said so. */
  states?: Map<string, PlacementState>;
  readonly #chunks = new Map<string, Uint8Array>();
  readonly #sockets = new Set<WebSocket>();
  #offers!: Offers;
  #close!: () => void;

  private constructor(readonly keys: KeyRing, readonly ca: string) {}

  static async start(keys?: KeyRing): Promise<ScriptedHub> {
    const authority = await createAuthority("hub");
    const hub = new ScriptedHub(keys ?? await newKeys(), authority.cert);
    const server = createServer(await authority.issue({ commonName: "hub", hosts: ["127.0.0.1"] }));
    new WebSocketServer({ server, maxPayload: MAX_FRAME_BYTES }).on(
      "connection",
      (socket) => hub.#serve(socket),
    );
    await once(server.listen(hub.port, "127.0.0.1"), "listening");
    hub.#close = () => server.close();
    return hub;
  }

  get session(): HubSession {
    return this.sessions.at(-1)!;
  }

  token(): string {
    return encodeJoinToken({ url: this.url, hub: this.keys.public, secret: newTokenSecret(), ca: this.ca });
  }

  /** Dials as a new agent, and waits until this end has the session too. */
  async dial(options: Partial<DialOptions> = {}): Promise<AgentSession> {
    const { url, ca, sessions: { length } } = this;
    const session = await dialHub({
      url,
      ca,
      hub: this.keys.public,
      keys: await newKeys(),
      instance: "test",
      ...options,
    });
    await waitUntil(() => this.sessions.length > length);
    return session;
  }

  /** Waits until the agent of session `number`, from 1, has said what it holds. */
  async synced(number = 1): Promise<void> {
    await waitUntil(() => this.sessions.length >= number && this.states !== undefined);
  }

  /** The revision is the serial. */
  async deliver(
    placement: string,
    serial: number,
    items: ResourceItem[],
    more: object = {},
  ): Promise<DeliverMessage> {
    const { content, chunks } = await packContent(items);
    for (const { id, data } of chunks) this.#chunks.set(id, data);
    const cluster = { name: "edge", labels: {}, values: {} };
    const message = {
      type: "deliver" as const,
      placement,
      serial,
      revision: serial,
      spec: {},
      cluster,
      content,
      ...more,
    };
    await this.#offers.deliver(message);
    return message;
  }

  /** Waits until the agent's word on a Placement satisfies `holds`. */
  reports(placement: string, holds: (state: PlacementState) => unknown): Promise<PlacementState> {
    return waitUntil(() => {
      const state = this.states?.get(placement);
      assert.ok(state && holds(state), `${holds} is false of ${JSON.stringify(state)}`);
      return state;
    });
  }

  ready(placement: string, serial: number): Promise<PlacementState> {
    return this.reports(
      placement,
      ({ applied, health }) => applied?.serial === serial && health?.state === "Ready",
    );
  }

  [Symbol.dispose](): void {
    this.#close();
    this.#sockets.forEach((socket) => socket.terminate());
  }

  async #serve(socket: WebSocket): Promise<void> {
    this.#sockets.add(socket);
    const admit = (applicant: Applicant) => (this.applicants.push(applicant), { cluster: "edge" });
    const session = await acceptAgent(socket, { keys: this.keys, admit })
      .catch((error) => void this.failures.push(messageOf(error)));
    if (!session) return;
    const offers = this.#offers = new Offers(session, (id) => Promise.resolve(this.#chunks.get(id)));
    this.states = undefined;
    this.sessions.push(session);
    session.listen(async (message) => {
      this.received.push(message);
      if (message.type === "want") await offers.answer(message);
      if (message.type === "journal") {
        session.send({
          type: "ack",
          epoch: message.epoch,
          sequence: message.sequence + message.entries.length - 1,
        });
      }
      if (message.type !== "placements") return;
      if (message.whole) this.states = new Map();
      for (const state of message.items) this.states?.set(state.placement, state);
    });
  }
}
