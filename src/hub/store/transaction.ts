import type { AuditView, EventView } from "../../api/hub-api-views.ts";
import {
  type BlobId,
  hubOf,
  newState,
  presenceOf,
  type State,
  updateHub,
  updatePresence,
} from "./records.ts";
import type { Database, Tables } from "./schema.ts";
import type { Vault } from "./vault.ts";

export type StoredEvent =
  & Omit<EventView, "id" | "cluster" | "time" | "receivedAt" | "late">
  & { time: number; late?: boolean };
export type StoredAudit = Omit<AuditView, "id" | "time" | "subject"> & { time: number };

/** One change in the making. Nothing of it is seen or kept unless all of it is committed. */
export class Transaction {
  readonly state: State;
  readonly blobs = new Map<BlobId, Uint8Array>();
  readonly events: Tables["events"][] = [];
  readonly audits: Tables["audit"][] = [];
  readonly sentSecrets: Tables["sent_secrets"][] = [];
  readonly statements: ((db: Database, state: State) => Promise<void>)[] = [];

  constructor(readonly before: State, readonly vault: Vault, readonly now: number) {
    this.state = newState(before);
  }

  /** Stores a value encrypted. Equal values get one id. */
  putJson(value: unknown): BlobId {
    const text = JSON.stringify(value);
    const id = this.vault.nameOf(`json ${text}`);
    this.blobs.set(id, Buffer.from(text));
    return id;
  }

  addEvents(cluster: string, events: StoredEvent[]): void {
    let id = hubOf(this.state).lastEventId;
    let number = presenceOf(this.state, cluster).eventCount;
    for (const event of events) {
      const body = JSON.stringify(event);
      this.events.push({ id: ++id, cluster, number: ++number, received: this.now, type: event.type, body });
    }
    updateHub(this.state, { lastEventId: id });
    updatePresence(this.state, cluster, { eventCount: number });
  }

  /** The hub's own note in a cluster's timeline. */
  note(cluster: string, type: StoredEvent["type"], reason: string, message: string): void {
    this.addEvents(cluster, [{ source: "hub", time: this.now, type, reason, message }]);
  }

  audit(actor: string, action: string, subject: string, detail: string = ""): void {
    const id = hubOf(this.state).lastAuditId + 1;
    const entry: StoredAudit = { time: this.now, actor, action, detail };
    this.audits.push({ id, subject, body: JSON.stringify(entry) });
    updateHub(this.state, { lastAuditId: id });
  }
}
