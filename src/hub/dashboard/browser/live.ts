import { useEffect, useState } from "preact/hooks";
import type { RouteInput, RouteName, RouteOutput } from "../../../api/hub-api.ts";
import { call, Refused, session } from "./session.ts";

const REFRESH_MS = 2000;
const SLOWEST_REFRESH_MS = 30_000;

export interface Live<T> {
  /** The latest answer. It stays while the next one loads, and while the hub is away. */
  data?: T;
  error?: string;
}

/** Keeps the answer of a route fresh while the page is visible. */
export function useLive<N extends RouteName>(name: N, input: RouteInput<N>): Live<RouteOutput<N>> {
  const [live, setLive] = useState<Live<RouteOutput<N>>>({});
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let latest = 0;
    async function refresh(): Promise<void> {
      const turn = ++latest;
      clearTimeout(timer);
      const started = performance.now();
      const outcome = await call(name, input).then((data) => ({ data }), (error: Error) => error);
      if (turn !== latest) return;
      if (outcome instanceof Refused) setLive({ error: outcome.message });
      else if (outcome instanceof Error) {
        setLive(({ data }) => ({ data, error: `${outcome.message} Trying again.` }));
      } else setLive(outcome);
      // An answer that was slow is asked for less often, so that open tabs cannot keep a hub busy.
      const rest = Math.min(SLOWEST_REFRESH_MS, 10 * (performance.now() - started));
      if (!document.hidden) timer = setTimeout(refresh, Math.max(REFRESH_MS, rest));
    }
    const mounted = new AbortController();
    session.addEventListener("changed", refresh, { signal: mounted.signal });
    document.addEventListener("visibilitychange", refresh, { signal: mounted.signal });
    refresh();
    return () => {
      latest++;
      clearTimeout(timer);
      mounted.abort();
    };
  }, [name, JSON.stringify(input)]);
  return live;
}
