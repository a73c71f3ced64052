/** Keeps a session with the hub open. */
import { messageOf } from "../../api/logger.ts";
import type { Problem } from "../../api/wire.ts";
import { pause } from "../../kube/wait.ts";
import { dialHub, Refused } from "../../link/dial.ts";
import { LinkError } from "../../link/error.ts";
import { redialDelay, refusedDelay } from "../../link/redial.ts";
import type { AgentSession } from "../../link/session.ts";
import { noChunks, Wants } from "../../link/wants.ts";
import type { Identity } from "./identity.ts";
import type { HubLinkState, Transport } from "./options.ts";
import { routeTo } from "./route.ts";
import type { Station } from "./station.ts";
import { Uplink } from "./uplink.ts";

/** Refusals that pass by themselves. Any other needs an operator, and is retried ever more slowly. */
const PASSING_REFUSALS = ["Unavailable", "RateLimited", "DuplicateIdentity"];
/** A session shorter than this counts as a failed attempt. */
const REAL_SESSION_MS = 500;
/** One that ends after this long probably ended for the whole fleet, which then spreads its dials wider. */
const STEADY_SESSION_MS = 60_000;
const FLEET_WIDE_FAILURES = 3;
const QUIET_MS = 1000;

type Phase =
  | { state: "dialing" }
  | { state: "online"; session: AgentSession }
  | { state: "rejected" };

export class Dialer implements Transport {
  readonly #station: Station;
  readonly #identity: Identity;
  readonly #signal: AbortSignal;
  readonly #attempted = Promise.withResolvers<void>();
  readonly #earlier = { bytesSent: 0, bytesReceived: 0 };
  #phase: Phase = { state: "dialing" };
  #lastFailure: string | undefined;
  #activity = 0;

  constructor(station: Station, identity: Identity, signal: AbortSignal) {
    this.#station = station;
    this.#identity = identity;
    this.#signal = signal;
  }

  async run(): Promise<void> {
    let refusedSince: number | undefined;
    for (let failures = 0; !this.#signal.aborted;) {
      const attempt = new AbortController();
      let refused = false;
      try {
        const lasted = await this.#serve(await this.#dial(attempt.signal));
        refusedSince = undefined;
        failures = lasted < REAL_SESSION_MS
          ? failures + 1
          : lasted < STEADY_SESSION_MS
          ? 0
          : FLEET_WIDE_FAILURES;
      } catch (error) {
        refused = error instanceof Refused && !PASSING_REFUSALS.includes(error.reason);
        this.#phase = { state: error instanceof Refused ? "rejected" : "dialing" };
        failures = refused ? Infinity : failures + 1;
        if (!this.#signal.aborted) this.#logFailure(error);
      }
      attempt.abort();
      this.#attempted.resolve();
      const now = performance.now();
      await pause(refused ? refusedDelay(now - (refusedSince ??= now)) : redialDelay(failures), this.#signal);
    }
    this.#attempted.resolve();
  }

  /** A hub never says that it has finished, so this waits for a quiet second. */
  async exchange(): Promise<void> {
    await this.#attempted.promise;
    for (let seen = -1; seen !== this.#activity && this.#phase.state === "online" && !this.#signal.aborted;) {
      seen = this.#activity;
      await pause(QUIET_MS, this.#signal);
      await this.#station.deliveries?.idle();
    }
  }

  state(): Omit<HubLinkState, "journalEntries"> {
    const session = this.#phase.state === "online" ? this.#phase.session : undefined;
    return {
      state: this.#phase.state,
      bytesSent: this.#earlier.bytesSent + (session?.bytesSent ?? 0),
      bytesReceived: this.#earlier.bytesReceived + (session?.bytesReceived ?? 0),
    };
  }

  async #dial(attempt: AbortSignal): Promise<AgentSession> {
    const { options, instance } = this.#station;
    const membership = await this.#identity.membership();
    const route = await routeTo(membership, options, attempt);
    try {
      return await dialHub({
        ...membership,
        ...route,
        instance,
        heartbeatMs: options.heartbeatMs,
        signal: this.#signal,
      });
    } catch (error) {
      const revoked = error instanceof Refused && error.reason === "Revoked";
      if (revoked && await this.#identity.replaceKey()) return await this.#dial(attempt);
      throw error;
    }
  }

  /** Resolves, with how long the session lasted, once it has ended. */
  async #serve(session: AgentSession): Promise<number> {
    const station = this.#station;
    const { log } = station.options;
    const start = performance.now();
    await this.#identity.confirm(session.cluster);
    log.info("connected to the hub", { cluster: session.cluster });
    this.#phase = { state: "online", session };
    this.#lastFailure = undefined;
    this.#attempted.resolve();

    const wants = new Wants(session);
    const uplink = new Uplink(station, session);
    let goodbye: Problem | undefined;
    station.onChange = (change) => uplink.changed(change);
    session.listen((message) => {
      this.#activity++;
      if (message.type === "chunks") return wants.receive(message);
      if (message.type === "unreadable" && message.of === "chunks") wants.receive({ chunks: [] });
      if (message.type === "goodbye") goodbye = { reason: message.reason, message: message.message };
      station.take(message, message.type === "deliver" ? wants.fetcherFor(message) : noChunks);
      if (message.type === "ack") uplink.acknowledged();
    });
    const stop = (): void => session.close("Stopping", "The agent is stopping, or no longer leads");
    this.#signal.addEventListener("abort", stop);
    if (this.#signal.aborted) stop();
    const end = await session.closed;
    this.#signal.removeEventListener("abort", stop);
    station.onChange = undefined;
    uplink.stop();
    Object.assign(this.#earlier, this.state());
    this.#phase = { state: "dialing" };
    if (!this.#signal.aborted) log.warn("lost the link to the hub", { ...goodbye ?? end });
    return performance.now() - start;
  }

  /** An outage is logged once, not at every attempt. */
  #logFailure(error: unknown): void {
    const { log } = this.#station.options;
    const reason = error instanceof LinkError ? error.reason : "ConnectionFailed";
    const message = messageOf(error);
    if (message === this.#lastFailure) return;
    this.#lastFailure = message;
    if (error instanceof Refused) return log.error("the hub refused this agent", { reason, message });
    const hint = /certificate|issuer/i.test(message)
      ? "If a proxy inspects TLS, pass its CA with --ca-file"
      : undefined;
    log.warn("cannot reach the hub", { reason, message, ...hint && { hint } });
  }
}
