/** The agent's side of a transfer. It is resumable because the agent stores each chunk, and asks only for others. */
import type { Chunk, DeliverMessage, WantMessage } from "../api/wire.ts";
import { LinkError } from "./error.ts";
import type { AgentSession } from "./session.ts";

/** However many deliveries are in transfer, so that the answers never pile up at the hub. */
const MAX_UNANSWERED = 16;

/** Gets one chunk of a delivery. Rejects with the reason `Withdrawn` when its source has gone. */
export type FetchChunk = (id: string) => Promise<Chunk>;

/** For an order whose chunks are not at hand. */
export function noChunks(): Promise<never> {
  return Promise.reject(new LinkError("Withdrawn", "The delivery is no longer on offer"));
}

/** The chunks that one session wants. The hub answers in order. */
export class Wants {
  readonly #session: AgentSession;
  /** The first `MAX_UNANSWERED` have been sent. */
  readonly #queue: { want: WantMessage; settle(chunk: Chunk | undefined): void }[] = [];

  constructor(session: AgentSession) {
    this.#session = session;
    session.closed.then(() => this.#queue.splice(0).forEach(({ settle }) => settle(undefined)));
  }

  fetcherFor({ placement, serial, chunks }: DeliverMessage): FetchChunk {
    return async (id) => {
      const chunk = chunks?.find((inlined) => inlined.id === id) ??
        await this.#ask({ type: "want", placement, serial, ids: [id] });
      return chunk?.id === id ? chunk : noChunks();
    };
  }

  receive({ chunks }: { chunks: Chunk[] }): void {
    this.#queue.shift()?.settle(chunks[0]);
    const next = this.#queue[MAX_UNANSWERED - 1];
    if (next) this.#session.send(next.want);
  }

  #ask(want: WantMessage): Promise<Chunk | undefined> {
    return new Promise((settle) => {
      if (!this.#session.open) return settle(undefined);
      if (this.#queue.push({ want, settle }) <= MAX_UNANSWERED) this.#session.send(want);
    });
  }
}
