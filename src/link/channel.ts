import { Buffer } from "node:buffer";
import type { WebSocket } from "ws";
import { messageOf } from "../api/logger.ts";
import type { Problem } from "../api/wire.ts";
import { LinkError } from "./error.ts";
import {
  FRAME_BURST,
  FRAMES_PER_SECOND,
  HANDSHAKE_TIMEOUT_MS,
  MAX_BACKLOG_BYTES,
  MAX_FRAME_BYTES,
} from "./limits.ts";

const CLOSE_GRACE_MS = 2000;

/** A WebSocket as a bounded queue of frames, with one reader. */
export class Channel {
  bytesSent = 0;
  bytesReceived = 0;
  /** Why it ended; the first cause wins. */
  end: Problem | undefined;
  /** The most that may wait to be read. Small until the peer is known. */
  backlogLimit = MAX_FRAME_BYTES;

  readonly #socket: WebSocket;
  readonly #frames: Buffer[] = [];
  #backlog = 0;
  #allowance = FRAME_BURST;
  #refilledAt = performance.now();
  #wake: (() => void) | undefined;

  constructor(socket: WebSocket) {
    this.#socket = socket;
    socket.on("message", (data) => this.#receive(Buffer.isBuffer(data) ? data : Buffer.from(String(data))));
    socket.on("error", (error) => this.abort("ConnectionFailed", error.message));
    socket.on("close", () => this.#ended("ConnectionClosed", "The connection was closed"));
  }

  /** The next frame. Frames that arrived before the peer hung up are still given. */
  async read(): Promise<Buffer> {
    while (this.#frames.length === 0) {
      if (this.end) throw new LinkError(this.end.reason, this.end.message);
      await new Promise<void>((resolve) => this.#wake = resolve);
    }
    const frame = this.#frames.shift()!;
    this.#backlog -= frame.length;
    return frame;
  }

  write(frame: Buffer): void {
    if (this.end) return;
    if (this.#socket.bufferedAmount > MAX_BACKLOG_BYTES) {
      return this.abort("LimitExceeded", `The peer left more than ${MAX_BACKLOG_BYTES} bytes unread`);
    }
    this.bytesSent += frame.length;
    this.#socket.send(frame);
  }

  /** Ends after what was written has had a moment to leave. */
  close(reason: string, message: string): void {
    if (this.end) return;
    this.#ended(reason, message);
    this.#frames.length = 0;
    const timer = setTimeout(() => this.#socket.terminate(), CLOSE_GRACE_MS);
    this.#socket.once("close", () => clearTimeout(timer));
    this.#socket.close();
  }

  abort(reason: string, message: string): void {
    if (this.end) return;
    this.#ended(reason, message);
    this.#frames.length = 0;
    this.#socket.terminate();
  }

  fail(error: unknown): void {
    this.abort(error instanceof LinkError ? error.reason : "InternalError", messageOf(error));
  }

  /** Runs a handshake. The channel ends if that fails, or with the message `late` if it takes too long. */
  async handshake<T>(steps: () => Promise<T>, late: string): Promise<T> {
    const timer = setTimeout(() => this.abort("HandshakeTimeout", late), HANDSHAKE_TIMEOUT_MS);
    try {
      return await steps();
    } catch (error) {
      this.fail(error);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  #ended(reason: string, message: string): void {
    this.end ??= { reason, message };
    this.#wake?.();
  }

  #receive(frame: Buffer): void {
    if (this.end) return;
    const now = performance.now();
    this.#allowance = Math.min(
      FRAME_BURST,
      this.#allowance + (now - this.#refilledAt) * FRAMES_PER_SECOND / 1000,
    );
    this.#refilledAt = now;
    this.bytesReceived += frame.length;
    this.#backlog += frame.length;
    if (--this.#allowance < 0) {
      return this.abort("RateLimited", `The peer sent more than ${FRAMES_PER_SECOND} frames a second`);
    }
    if (frame.length > MAX_FRAME_BYTES) {
      return this.abort("LimitExceeded", `A frame of ${frame.length} bytes exceeds ${MAX_FRAME_BYTES}`);
    }
    if (this.#backlog > this.backlogLimit) {
      return this.abort("LimitExceeded", `The peer ran more than ${this.backlogLimit} bytes ahead`);
    }
    this.#frames.push(frame);
    this.#wake?.();
  }
}
