/** Keeps the hub up to date over one session: whole status first, then only what changed, and the journal. */
import { describeRef } from "../../api/object.ts";
import type { JournalMessage, ResourceName } from "../../api/wire.ts";
import { sha256 } from "../../link/digest.ts";
import type { AgentSession } from "../../link/session.ts";
import type { Change, Station } from "./station.ts";
import { placementsMessage, resourcesMessage } from "./status-messages.ts";

const BATCHES_IN_FLIGHT = 4;
/** Changes that follow a report this closely share the next one. */
const REPORT_INTERVAL_MS = 20;

export class Uplink {
  readonly #station: Station;
  readonly #session: AgentSession;
  readonly #nextBatch: () => JournalMessage | undefined;
  /** The digest of what was last said of each thing. */
  readonly #said = new Map<string, string>();
  readonly #placements = new Set<string>();
  readonly #resources = new Map<string, ResourceName>();
  readonly #whole = { placements: false, resources: false };
  #unacknowledged = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #reportedAt = -Infinity;

  constructor(station: Station, session: AgentSession) {
    this.#station = station;
    this.#session = session;
    this.#nextBatch = station.journal.reader();
    this.#report();
  }

  changed(change: Change): void {
    if (change.of === "placement") this.#placements.add(change.name);
    if (change.of === "resource") this.#resources.set(describeRef(change.name), change.name);
    const wait = Math.max(0, this.#reportedAt + REPORT_INTERVAL_MS - performance.now());
    this.#timer ??= setTimeout(() => this.#report(), wait);
  }

  acknowledged(): void {
    this.#unacknowledged--;
    this.#sendJournal();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #report(): void {
    this.#timer = undefined;
    this.#reportedAt = performance.now();
    const agent = this.#station.agentMessage();
    if (this.#isNews("agent", agent)) this.#session.send(agent);
    this.#reportPlacements();
    this.#reportResources();
    this.#sendJournal();
  }

  #reportPlacements(): void {
    const { deliveries } = this.#station;
    if (!deliveries) return;
    const whole = !this.#whole.placements;
    const states = (whole ? deliveries.states() : [...this.#placements].map((name) => deliveries.state(name)))
      .filter((state) => this.#isNews(`Placement/${state.placement}`, state));
    if (whole || states.length > 0) this.#session.send(placementsMessage(states, whole));
    this.#whole.placements = true;
    this.#placements.clear();
  }

  #reportResources(): void {
    const { resources, listed } = this.#station.observations;
    if (!listed) return;
    const whole = !this.#whole.resources;
    const items = [...(whole ? resources : this.#resources).keys()]
      .flatMap((key) => resources.get(key) ?? [])
      .filter((status) => this.#isNews(describeRef(status), status));
    const gone = [...this.#resources].filter(([key]) => !resources.has(key) && this.#said.delete(key));
    if (whole || items.length + gone.length > 0) {
      this.#session.send(resourcesMessage(items, whole, gone.map(([, name]) => name)));
    }
    this.#whole.resources = true;
    this.#resources.clear();
  }

  #sendJournal(): void {
    for (; this.#unacknowledged < BATCHES_IN_FLIGHT; this.#unacknowledged++) {
      const batch = this.#nextBatch();
      if (!batch) return;
      this.#session.send(batch);
    }
  }

  #isNews(key: string, value: unknown): boolean {
    const digest = sha256(JSON.stringify(value));
    if (this.#said.get(key) === digest) return false;
    this.#said.set(key, digest);
    return true;
  }
}
