/** The hub's side of a transfer. */
import type { Chunk, DeliverMessage, WantMessage } from "../api/wire.ts";
import type { HubSession } from "./session.ts";

/** Gives a chunk's compressed bytes, or nothing for one that is no longer kept. */
export type LoadChunk = (id: string) => Promise<Uint8Array | undefined>;

/** A lone chunk up to this size goes with its delivery: that costs little even if the agent has it. */
const INLINE_BYTES = 8 * 1024;
const MAX_CHUNKS_PER_ANSWER = 16;

/** What one session has been offered, and so all that it may ask for. */
export class Offers {
  readonly #session: HubSession;
  readonly #load: LoadChunk;
  readonly #offered = new Map<string, { serial: number; content: readonly string[] }>();

  constructor(session: HubSession, load: LoadChunk) {
    this.#session = session;
    this.#load = load;
  }

  async deliver(message: DeliverMessage): Promise<void> {
    const { placement, serial, content } = message;
    const offer = { serial, content };
    this.#offered.set(placement, offer);
    const lone = content.length === 1 ? await this.#loadAll(content) : [];
    if (this.#offered.get(placement) !== offer) return;
    this.#session.send({ ...message, chunks: lone.filter(({ data }) => data.length <= INLINE_BYTES) });
  }

  /** Await each answer before the next: the agent pairs them with its wants by order. */
  async answer({ placement, serial, ids }: WantMessage): Promise<void> {
    const offer = this.#offered.get(placement);
    const allowed = offer?.serial === serial && ids.length <= MAX_CHUNKS_PER_ANSWER &&
      ids.every((id) => offer.content.includes(id));
    this.#session.send({
      type: "chunks",
      placement,
      serial,
      chunks: allowed ? await this.#loadAll(ids) : [],
    });
  }

  withdraw(placement: string): void {
    this.#offered.delete(placement);
  }

  /** All of the chunks, or none. */
  async #loadAll(ids: readonly string[]): Promise<Chunk[]> {
    const chunks: Chunk[] = [];
    for (const id of ids) {
      const data = await this.#load(id);
      if (!data) return [];
      chunks.push({ id, data });
    }
    return chunks;
  }
}
