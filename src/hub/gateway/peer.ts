/** One connected agent. */
import { type Logger, messageOf } from "../../api/logger.ts";
import type { AgentMessage, DeliverMessage } from "../../api/wire.ts";
import { LinkError } from "../../link/error.ts";
import { Offers } from "../../link/offers.ts";
import type { HubSession } from "../../link/session.ts";
import type { ContentCache } from "../handover/content-cache.ts";
import type { RolloutDriver } from "../rollout/driver.ts";
import { loadChunk } from "../store/content.ts";
import { presenceOf, type State } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { Allowance } from "./allowance.ts";
import { noteDuplicate, PROBE_TIMEOUT_MS } from "./duplicates.ts";
import { type Errand, errandMessage, errandOf, lacksRecord, mayReceive, recordMessage } from "./outbox.ts";
import { recordSignOfLife } from "./presence.ts";
import { takeReport } from "./reports.ts";

export interface PeerContext {
  store: Store;
  contents: ContentCache;
  driver: RolloutDriver;
  log: Logger;
}

/** What all peers share. Each holds its part until the agent's next message shows that the bytes arrived. */
export interface Allowances {
  /** One unit an agent. */
  offers: Allowance;
  /** One unit a chunk. */
  chunks: Allowance;
}

/** A request for more is answered with none, and must not hold up others. */
const MAX_UNITS_PER_WANT = 16;
const OFFER_HOLD_MS = 1000;
const CHUNKS_HOLD_MS = 10_000;

export function newAllowances(): Allowances {
  return { offers: new Allowance(256), chunks: new Allowance(512) };
}

/** Tells an errand from the one that was sent before. */
function keyOf(errand: Errand | undefined): string {
  if (errand?.type !== "assign") return `recall ${errand?.serial}`;
  const { assignment: { serial, delivery }, ignoreWindow } = errand;
  return `${delivery ? "deliver" : "remove"} ${serial} ${ignoreWindow}`;
}

export class Peer {
  readonly #offers: Offers;
  /** What this session was last sent of each Placement. */
  readonly #sent = new Map<string, string>();
  #sentRecord = -1;
  /** Rollouts have been decided with what the agent says it holds, so it skips what it need not get. */
  #decided = false;
  #sending = false;
  #sendAgain = false;
  #probing = false;
  readonly #releases: (() => void)[] = [];

  constructor(
    private readonly context: PeerContext,
    private readonly allowances: Allowances,
    readonly session: HubSession,
    readonly id: string,
  ) {
    this.#offers = new Offers(session, (chunk) => loadChunk(context.store, chunk));
    session.listen((message) => this.#receive(message).catch((error) => this.#fail(error)));
    session.closed.then(() => this.#release());
  }

  isCurrent(state: State): boolean {
    return presenceOf(state, this.session.cluster).session?.id === this.id;
  }

  /** Acts on the committed state of the cluster: ends a session that lost its place, and sends what is owed. */
  review(): void {
    const { state } = this.context.store;
    if (!this.session.open) return;
    if (!this.isCurrent(state)) return this.#dismiss();
    const { challenged, polled } = presenceOf(state, this.session.cluster).session!;
    if ((challenged || polled) && !this.#probing) this.#probe().catch((error) => this.#fail(error));
    if (this.#decided) this.#sendAll().catch((error) => this.#fail(error));
  }

  async #receive(message: AgentMessage): Promise<void> {
    const { store, driver } = this.context;
    this.#release();
    if (message.type === "want") {
      const units = Math.min(message.ids.length, MAX_UNITS_PER_WANT);
      if (await this.#reserve(this.allowances.chunks, units, CHUNKS_HOLD_MS)) {
        await this.#offers.answer(message);
      }
      return;
    }
    const ack = await store.write((transaction) =>
      this.isCurrent(transaction.state) ? takeReport(transaction, this.session.cluster, message) : undefined
    );
    if (ack) this.session.send(ack);
    if (message.type !== "placements" || !message.whole) return;
    driver.decided().then(() => {
      this.#decided = true;
      this.review();
    });
  }

  /** False if the session ended during the wait. */
  async #reserve(allowance: Allowance, units: number, holdMs: number): Promise<boolean> {
    this.#releases.push(await allowance.take(units, holdMs));
    if (!this.session.open) this.#release();
    return this.session.open;
  }

  #release(): void {
    for (const release of this.#releases.splice(0)) release();
  }

  async #sendAll(): Promise<void> {
    this.#sendAgain = true;
    if (this.#sending) return;
    this.#sending = true;
    while (this.#sendAgain) {
      this.#sendAgain = false;
      await this.#sendOwed();
    }
    this.#sending = false;
  }

  async #sendOwed(): Promise<void> {
    const { store } = this.context;
    const { state } = store;
    const name = this.session.cluster;
    const cluster = state.clusters.get(name);
    if (!cluster) return;
    if (mayReceive(state, cluster) && cluster.serial > this.#sentRecord && lacksRecord(state, cluster)) {
      this.#sentRecord = cluster.serial;
      this.session.send(await recordMessage(store, cluster));
    }
    let reserved = false;
    for (const [placement, target] of state.targets.entries(name)) {
      const errand = errandOf(state, cluster, placement, target);
      if (!errand) {
        this.#sent.delete(placement);
        continue;
      }
      const key = keyOf(errand);
      if (this.#sent.get(placement) === key) continue;
      // Anything that changes during a wait is looked at afresh, in the next round.
      const outdated = (): boolean =>
        state.clusters.get(name) !== cluster || state.targets.get(placement, name) !== target ||
        keyOf(errandOf(state, cluster, placement, target)) !== key;
      reserved ||= await this.#reserve(this.allowances.offers, 1, OFFER_HOLD_MS);
      if (!reserved || outdated()) return;
      const message = await errandMessage(this.context, cluster, errand);
      if (outdated()) return;
      this.#sent.set(placement, key);
      if (message.type === "deliver") await this.#deliver(message);
      else {
        this.#offers.withdraw(placement);
        this.session.send(message);
      }
    }
  }

  /** One that no message can hold fails as if the agent had rejected it, and the session goes on. */
  async #deliver(message: DeliverMessage): Promise<void> {
    const { placement, serial, revision } = message;
    try {
      await this.#offers.deliver(message);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      const why = `Its secrets, values and settings are too large together. ${error.message}`;
      const rejected = { serial, revision, reason: "InvalidDelivery", message: why };
      const report = this.context.store.state.targets.get(placement, this.session.cluster)?.report;
      await this.#receive({ type: "placements", whole: false, items: [{ ...report, placement, rejected }] });
    }
  }

  async #probe(): Promise<void> {
    this.#probing = true;
    const alive = await this.session.probe(PROBE_TIMEOUT_MS);
    if (alive) {
      await this.context.store.write((transaction) => {
        if (!this.isCurrent(transaction.state)) return;
        noteDuplicate(transaction, this.session.cluster);
        recordSignOfLife(transaction, this.session.cluster);
      });
    }
    this.#probing = false;
    this.review();
  }

  #dismiss(): void {
    const { enrolment } = this.context.store.state.clusters.get(this.session.cluster) ?? {};
    if (!enrolment) this.session.close("UnknownKey", "The cluster was deleted at the hub");
    else if (enrolment.revoked) this.session.close("Revoked", "The cluster's key was revoked");
    else this.session.close("Unavailable", "The hub has given this session's place to another");
  }

  #fail(error: unknown): void {
    if (error instanceof LinkError) return this.session.close(error.reason, error.message);
    if (!this.session.open) return;
    this.context.log.error("cannot serve an agent", {
      cluster: this.session.cluster,
      error: messageOf(error),
    });
    this.session.close("Unavailable", "The hub cannot use its database");
  }
}
