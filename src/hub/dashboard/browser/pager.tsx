/** Lists are paged and filtered at the hub, so the page holds a few dozen rows however large the fleet is. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Page } from "../../../api/hub-api.ts";
import { number } from "./parts.tsx";

export interface Paging {
  request: { limit: number; after?: string };
  cursors: string[];
  turnTo(cursors: string[]): void;
}

/** Goes back to the first page whenever `filters` change. */
export function usePaging(filters: object, limit: number = 50): Paging {
  const key = JSON.stringify(filters);
  const [turned, setTurned] = useState<{ key: string; cursors: string[] }>({ key, cursors: [] });
  if (turned.key !== key) setTurned({ key, cursors: [] });
  const cursors = turned.key === key ? turned.cursors : [];
  return {
    request: { limit, after: cursors.at(-1) },
    cursors,
    turnTo: (cursors) => setTurned({ key, cursors }),
  };
}

export function Pager({ paging, page }: { paging: Paging; page?: Page<unknown> }): VNode | null {
  const { cursors, request, turnTo } = paging;
  if (!page || (cursors.length === 0 && page.next === undefined)) return null;
  const { items, next, total } = page;
  const skipped = cursors.length * request.limit;
  return (
    <footer class="row">
      <span class="muted" role="status">
        {number(skipped + 1)}–{number(skipped + items.length)}
        {total !== undefined && ` of ${number(total)}`}
      </span>
      <button
        type="button"
        class="spread"
        disabled={cursors.length === 0}
        onClick={() => turnTo(cursors.slice(0, -1))}
      >
        Previous
      </button>
      <button
        type="button"
        disabled={next === undefined}
        onClick={() => next !== request.after && turnTo([...cursors, next!])}
      >
        Next
      </button>
    </footer>
  );
}
