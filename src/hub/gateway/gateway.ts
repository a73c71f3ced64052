/** Where agents dial in: admits them, and keeps each one's session in step with the store. */
import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { type WebSocket, WebSocketServer } from "ws";
import { messageOf } from "../../api/logger.ts";
import { LINK_PATH, type Problem } from "../../api/wire.ts";
import { acceptAgent, type Admission, type Applicant } from "../../link/accept.ts";
import type { KeyRing } from "../../link/keys.ts";
import { MAX_FRAME_BYTES } from "../../link/limits.ts";
import { isPending } from "../rollout/withholding.ts";
import { hubOf, presenceOf, type State, updatePresence } from "../store/records.ts";
import { EnrolmentAttempts } from "./attempts.ts";
import { challenge, DUPLICATE } from "./duplicates.ts";
import { AgentRefusal, identifyAgent } from "./identify.ts";
import { newAllowances, Peer, type PeerContext } from "./peer.ts";
import { endSession, startSession } from "./presence.ts";

/** Sockets that have not yet proved a key. */
export const MAX_HANDSHAKES = 512;
/** When they are that many, one that has been silent this long gives its place to a newcomer. */
const SILENCE_MS = 3000;
const GOODBYE_MS = 1000;
const RETRY_MS = 1000;

export interface GatewayOptions extends PeerContext {
  keys: KeyRing;
  replica: string;
  heartbeatMs: number;
  graceMs: number;
  /** The last hop of X-Forwarded-For is the agent's address. */
  behindProxy: boolean;
}

export class Gateway {
  readonly #server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    perMessageDeflate: false,
    maxPayload: MAX_FRAME_BYTES,
  });
  readonly #sockets = new Set<WebSocket>();
  /** Oldest first, each with the time since which it has been silent. */
  readonly #handshakes = new Map<WebSocket, number>();
  readonly #peers = new Map<string, Peer>();
  readonly #allowances = newAllowances();
  readonly #attempts = new EnrolmentAttempts();
  readonly #bytesOfClosed = { sent: 0, received: 0 };
  #restoring: boolean;
  #closed = false;

  constructor(private readonly options: GatewayOptions) {
    this.#restoring = hubOf(options.store.state).restore !== undefined;
    options.store.subscribe((changed) => this.#review(changed));
  }

  get connected(): number {
    return this.#peers.size;
  }

  get bytes(): { sent: number; received: number } {
    const total = { ...this.#bytesOfClosed };
    for (const { session } of this.#peers.values()) {
      total.sent += session.bytesSent;
      total.received += session.bytesReceived;
    }
    return total;
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const refuse = (status: string): void => {
      socket.on("error", () => {});
      socket.end(
        `HTTP/1.1 ${status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`,
        () => socket.destroy(),
      );
    };
    if (request.url !== LINK_PATH) return refuse("404 Not Found");
    if (this.#closed || !this.#hasRoom()) return refuse("503 Service Unavailable");
    const forwarded = this.options.behindProxy && request.headers["x-forwarded-for"];
    const address =
      (forwarded ? String(forwarded).split(",").at(-1)?.trim() : request.socket.remoteAddress) ?? "";
    this.#server.handleUpgrade(request, socket, head, (webSocket) => this.#serve(webSocket, address));
  }

  /** The sessions stay on record: whichever hub runs next ends them, and gives their agents time to return. */
  async close(): Promise<void> {
    this.#closed = true;
    const sessions = [...this.#peers.values()].map(({ session }) => session);
    for (const session of sessions) session.close("ShuttingDown", "The hub is stopping");
    await Promise.race([
      Promise.all(sessions.map(({ closed }) => closed)),
      setTimeout(GOODBYE_MS, undefined, { ref: false }),
    ]);
    for (const socket of this.#sockets) socket.terminate();
  }

  #hasRoom(): boolean {
    if (this.#handshakes.size < MAX_HANDSHAKES) return true;
    const now = performance.now();
    const silent = this.#handshakes.entries().find(([, since]) => now - since >= SILENCE_MS)?.[0];
    if (!silent) return false;
    this.#handshakes.delete(silent);
    silent.terminate();
    return true;
  }

  async #serve(socket: WebSocket, address: string): Promise<void> {
    const { keys, heartbeatMs, log, store } = this.options;
    const id = randomUUID();
    let cluster: string | undefined;
    let end: Problem = { reason: "HandshakeFailed", message: "" };
    this.#sockets.add(socket);
    socket.once("close", () => this.#sockets.delete(socket));
    this.#handshakes.set(socket, performance.now());
    const admit = async (applicant: Applicant): Promise<Admission> => {
      this.#handshakes.set(socket, Infinity);
      const admission = await this.#admit(applicant, id, address);
      if ("cluster" in admission) cluster = admission.cluster;
      return admission;
    };
    const session = await acceptAgent(socket, { keys, heartbeatMs, admit })
      .catch((error) => log.debug("a handshake failed", { address, error: messageOf(error) }));
    this.#handshakes.delete(socket);
    if (cluster === undefined) return;

    if (session) {
      const peer = new Peer(this.options, this.#allowances, session, id);
      if (peer.isCurrent(store.state)) this.#peers.set(cluster, peer);
      log.debug("an agent connected", { cluster, address });
      peer.review();
      end = await session.closed;
      log.debug("an agent disconnected", { cluster, ...end });
      if (this.#peers.get(cluster) === peer) this.#peers.delete(cluster);
      this.#bytesOfClosed.sent += session.bytesSent;
      this.#bytesOfClosed.received += session.bytesReceived;
    }
    await this.#recordEnd(cluster, id, end);
  }

  /** Tries until it is written: a session left on record would show a dead cluster as Online. */
  async #recordEnd(cluster: string, id: string, end: Problem): Promise<void> {
    const { store, graceMs } = this.options;
    const lastSeen = Date.now();
    for (let outage = false; !this.#closed; outage = true) {
      try {
        return await store.write((transaction) => {
          if (presenceOf(transaction.state, cluster).session?.id !== id) return;
          const graceUntil = outage || end.reason === "Unavailable" ? transaction.now + graceMs : undefined;
          endSession(transaction, cluster, end, { lastSeen, graceUntil });
        });
      } catch {
        await setTimeout(RETRY_MS, undefined, { ref: false });
      }
    }
  }

  async #admit(applicant: Applicant, id: string, address: string): Promise<Admission> {
    const { store, log } = this.options;
    const enrolling = (): boolean =>
      applicant.enrolment !== undefined && !store.state.keys.get(applicant.keyId);
    try {
      await store.refresh();
      if (enrolling() && this.#attempts.isExhausted(address)) {
        return {
          refused: "RateLimited",
          message: "Too many enrolments from this address failed: wait a minute",
        };
      }
      return { cluster: await this.#openSession(applicant, id) };
    } catch (error) {
      if (!(error instanceof AgentRefusal)) {
        if (!this.#closed) log.error("cannot admit an agent", { address, error: messageOf(error) });
        return { refused: "Unavailable", message: "The hub cannot use its database" };
      }
      if (enrolling()) this.#attempts.failed(address);
      const level = error.reason === "UnknownKey" ? "debug" : "warn";
      log[level]("refused an agent", { address, reason: error.reason, detail: error.message });
      return { refused: error.reason, message: error.message };
    }
  }

  async #openSession(applicant: Applicant, id: string): Promise<string> {
    const { store, replica, graceMs } = this.options;
    const { instance, capabilities } = applicant;
    // A rehearsal, so that a refusal costs no commit.
    const { cluster: name, enrolled } = identifyAgent(store.draft(), applicant);
    const rival = enrolled ? undefined : presenceOf(store.state, name).session;
    const duplicate = (): AgentRefusal => new AgentRefusal(DUPLICATE.reason, DUPLICATE.message);
    if (rival && rival.instance !== instance && await challenge(store, name, rival.id)) throw duplicate();

    return await store.write((transaction) => {
      const { cluster } = identifyAgent(transaction, applicant);
      const { session } = presenceOf(transaction.state, cluster);
      if (session && session.instance !== instance && session.id !== rival?.id) throw duplicate();
      startSession(transaction, cluster, { id, replica, instance, since: transaction.now }, graceMs);
      updatePresence(transaction.state, cluster, { capabilities });
      return cluster;
    });
  }

  #review(changed: State): void {
    const restoring = hubOf(changed).restore !== undefined;
    const clusters = new Set(this.#restoring && !restoring ? this.#peers.keys() : []);
    this.#restoring = restoring;
    for (const { name } of changed.clusters.changes()) clusters.add(name);
    for (const { name } of changed.presences.changes()) clusters.add(name);
    for (const { scope } of changed.targets.changes()) clusters.add(scope);
    // A rollout that stops, goes on or starts anew changes what assignments that still wait count for.
    const { targets } = this.options.store.state;
    for (const { name } of changed.placements.changes()) {
      for (const cluster of this.#peers.keys()) {
        if (isPending(targets.get(name, cluster))) clusters.add(cluster);
      }
    }
    for (const cluster of clusters) this.#peers.get(cluster)?.review();
  }
}
