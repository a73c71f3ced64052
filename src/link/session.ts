/**
 * Messages between two ends that have shaken hands. Each direction has its own key, and each frame is bound to
 * its number, so a frame that is altered, repeated, dropped, reordered or reflected ends the session.
 */
import { Buffer } from "node:buffer";
import type { CryptoKey } from "jose";
import {
  type AgentMessage,
  type Capability,
  type HubMessage,
  MAX_MESSAGE_LENGTH,
  type Problem,
} from "../api/wire.ts";
import type { Channel } from "./channel.ts";
import { CIPHER_OVERHEAD, decrypt, encrypt } from "./cipher.ts";
import { LinkError } from "./error.ts";
import { MAX_BACKLOG_BYTES, MAX_FRAME_BYTES, MAX_MESSAGE_BYTES } from "./limits.ts";
import { decodeMessage, encodeMessage, type Message } from "./message-bytes.ts";
import type { Unreadable } from "./read.ts";

/** The first byte of a frame. */
const FRAME = { last: 0, more: 1, heartbeat: 2, probe: 3 } as const;
const FRAME_BODY_BYTES = MAX_FRAME_BYTES - CIPHER_OVERHEAD - 1;

/** Time is counted in ticks of half a heartbeat, so that no change of the clock can touch it. */
const TICKS_PER_HEARTBEAT = 2;
const TICKS_UNTIL_DEAD = 5;

export interface SessionOptions<In, Out> {
  cluster: string;
  capabilities: readonly Capability[];
  heartbeatMs: number;
  sendKey: CryptoKey;
  receiveKey: CryptoKey;
  read(value: unknown): In;
  /** The last message to send on `close`. */
  farewell?(problem: Problem): Out;
}

export type HubSession = Session<AgentMessage, HubMessage>;
export type AgentSession = Session<HubMessage | Unreadable, AgentMessage>;

export class Session<In, Out extends Message> {
  readonly cluster: string;
  /** The capabilities that both ends have. */
  readonly capabilities: readonly Capability[];
  /** Resolves, with the cause, once the session has ended and no handler is running. It never rejects. */
  readonly closed: Promise<Problem>;

  readonly #channel: Channel;
  readonly #options: SessionOptions<In, Out>;
  #handler: ((message: In) => void | Promise<void>) | undefined;
  #startHandling!: () => void;
  #handling: Promise<void> = new Promise((resolve) => this.#startHandling = resolve);
  #sending: Promise<void> = Promise.resolve();
  #backlog = 0;
  #framesSent = 0;
  #ticksSinceSent = 0;
  #ticksSinceReceived = 0;
  #probes: Set<(alive: boolean) => void> | undefined;
  #closing: Problem | undefined;
  #failed = false;

  constructor(channel: Channel, options: SessionOptions<In, Out>) {
    this.cluster = options.cluster;
    this.capabilities = options.capabilities;
    this.#channel = channel;
    this.#options = options;
    channel.backlogLimit = MAX_BACKLOG_BYTES;
    this.closed = this.#run();
  }

  /** The bytes of WebSocket payload so far, handshake included. */
  get bytesSent(): number {
    return this.#channel.bytesSent;
  }

  get bytesReceived(): number {
    return this.#channel.bytesReceived;
  }

  get open(): boolean {
    return !this.#closing && !this.#channel.end;
  }

  /** Messages are handled one at a time, in order; heartbeats never wait for them. A throw ends the session. */
  listen(handler: (message: In) => void | Promise<void>): void {
    this.#handler = handler;
    this.#startHandling();
  }

  /** Queues a message. On a session that has ended it does nothing. */
  send(message: Out): void {
    if (!this.open) return;
    const bytes = encodeMessage(message);
    if (bytes.length > MAX_MESSAGE_BYTES) {
      throw new RangeError(
        `Cannot send a "${message.type}" message: ${bytes.length} bytes exceeds the limit of ${MAX_MESSAGE_BYTES}`,
      );
    }
    for (let start = 0; start < bytes.length; start += FRAME_BODY_BYTES) {
      const end = start + FRAME_BODY_BYTES;
      this.#sendFrame(end < bytes.length ? FRAME.more : FRAME.last, bytes.subarray(start, end));
    }
  }

  /** Whether the peer shows a sign of life within `timeoutMs`. */
  probe(timeoutMs: number): Promise<boolean> {
    if (!this.open) return Promise.resolve(false);
    return new Promise((resolve) => {
      const settle = (alive: boolean): void => {
        clearTimeout(timer);
        this.#probes?.delete(settle);
        resolve(alive);
      };
      const timer = setTimeout(settle, timeoutMs, false);
      (this.#probes ??= new Set()).add(settle);
      this.#sendFrame(FRAME.probe);
    });
  }

  /** Ends the session. No further message is handled, even one that has already arrived. */
  close(reason: string, message: string): void {
    const farewell = this.#options.farewell?.({ reason, message: message.slice(0, MAX_MESSAGE_LENGTH) });
    if (farewell) this.send(farewell);
    this.#closing ??= { reason, message };
    this.#sending = this.#sending.then(() => this.#channel.close(reason, message));
  }

  async #run(): Promise<Problem> {
    const ticker = setInterval(() => this.#tick(), this.#options.heartbeatMs / TICKS_PER_HEARTBEAT);
    await this.#receive().catch((error) => this.#channel.fail(error));
    clearInterval(ticker);
    this.#probes?.forEach((settle) => settle(false));
    if (this.#handler) await this.#handling;
    return this.#closing ?? this.#channel.end!;
  }

  #tick(): void {
    if (++this.#ticksSinceReceived >= TICKS_UNTIL_DEAD) {
      const silence = `Nothing arrived for more than two heartbeats of ${this.#options.heartbeatMs} ms`;
      this.#channel.abort("HeartbeatTimeout", silence);
    } else if (++this.#ticksSinceSent >= TICKS_PER_HEARTBEAT) this.#sendFrame(FRAME.heartbeat);
  }

  #sendFrame(kind: number, body: Uint8Array = new Uint8Array()): void {
    this.#ticksSinceSent = 0;
    const place = String(this.#framesSent++);
    this.#sending = this.#sending
      .then(() => encrypt(Buffer.concat([Uint8Array.of(kind), body]), this.#options.sendKey, place))
      .then((frame) => this.#channel.write(frame))
      .catch((error) => this.#channel.fail(error));
  }

  async #receive(): Promise<never> {
    let parts: Uint8Array[] = [];
    let size = 0;
    for (let number = 0;; number++) {
      const frame = await decrypt(await this.#channel.read(), this.#options.receiveKey, String(number));
      this.#ticksSinceReceived = 0;
      this.#probes?.forEach((settle) => settle(true));
      const kind = frame[0];
      if (kind === FRAME.probe) this.#sendFrame(FRAME.heartbeat);
      if (kind === FRAME.probe || kind === FRAME.heartbeat) continue;
      if (kind !== FRAME.last && (kind !== FRAME.more || frame.length !== FRAME_BODY_BYTES + 1)) {
        throw new LinkError("ProtocolError", "A frame is of no known kind");
      }
      parts.push(frame.subarray(1));
      size += frame.length - 1;
      if (size > MAX_MESSAGE_BYTES) {
        throw new LinkError("LimitExceeded", `A message exceeds the limit of ${MAX_MESSAGE_BYTES} bytes`);
      }
      if (kind === FRAME.more) continue;
      this.#dispatch(Buffer.concat(parts));
      parts = [];
      size = 0;
    }
  }

  #dispatch(bytes: Buffer): void {
    // A message costs memory beyond its bytes, so many tiny ones also fill the backlog.
    const cost = bytes.length + 1024;
    if ((this.#backlog += cost) > MAX_BACKLOG_BYTES) {
      throw new LinkError("LimitExceeded", `The peer ran more than ${MAX_BACKLOG_BYTES} bytes ahead`);
    }
    this.#handling = this.#handling.then(async () => {
      try {
        if (!this.#closing && !this.#failed) await this.#handler!(this.#options.read(decodeMessage(bytes)));
      } catch (error) {
        this.#failed = true;
        this.#channel.fail(error);
      }
      this.#backlog -= cost;
    });
  }
}
