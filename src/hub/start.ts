import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { type Logger, messageOf, silentLogger } from "../api/logger.ts";
import { loadKeys } from "../link/keys.ts";
import { DEFAULT_HEARTBEAT_MS } from "../link/limits.ts";
import { LAST_CEILING_MS } from "../link/redial.ts";
import { Gateway } from "./gateway/gateway.ts";
import { ContentCache } from "./handover/content-cache.ts";
import { createApp } from "./http/app.ts";
import { loadIdentity, writeAdminConfig } from "./identity.ts";
import { checkAddress, listen } from "./listener.ts";
import type { Hub, HubOptions } from "./options.ts";
import { beat, leave, type Replica } from "./replicas.ts";
import { RolloutDriver } from "./rollout/driver.ts";
import { hubOf } from "./store/records.ts";
import { Store } from "./store/store.ts";
import { DEFAULT_EVENTS_PER_CLUSTER, sweep, trimEventsAsTheyCome } from "./upkeep.ts";

const DEFAULT_MAX_REMOVALS = 5;
const REFRESH_MS = 50;
const SWEEP_MS = 3_600_000;
/** Every agent has dialled again by then. */
const MIN_GRACE_MS = LAST_CEILING_MS + 5000;

/** Starts a hub, and resolves once it serves and has written `admin.json`. */
export async function startHub(options: HubOptions): Promise<Hub> {
  checkAddress(options);
  const { log = silentLogger, heartbeatMs = DEFAULT_HEARTBEAT_MS } = options;
  await using stack = new AsyncDisposableStack();
  const store = stack.use(await Store.open(options, log));
  const identity = await loadIdentity(store);
  const keys = await loadKeys(identity.keys);

  const graceMs = Math.max(MIN_GRACE_MS, 3 * heartbeatMs);
  const replica: Replica = {
    id: randomUUID(),
    intervalMs: Math.min(10_000, Math.max(1000, heartbeatMs)),
    graceMs,
  };
  await store.write((transaction) => beat(transaction, replica, !store.shared));
  stack.defer(() => store.write((transaction) => leave(transaction, replica)).catch(() => {}));

  const driver = new RolloutDriver(store, log);
  stack.defer(() => driver.stop());
  const context = { store, contents: new ContentCache(store), driver, log, keys };
  const gateway = new Gateway({
    ...context,
    replica: replica.id,
    heartbeatMs,
    graceMs,
    behindProxy: options.tls === "proxy",
  });

  const listener = await listen(options, identity.authority);
  const { port, url, ca, local, certificateExpiry } = listener;
  stack.defer(() => listener.close(() => gateway.close()));
  const { maxRemovals = DEFAULT_MAX_REMOVALS, publicMetrics = false } = options;
  const app = createApp({ ...context, gateway, url, ca, certificateExpiry, maxRemovals, publicMetrics });
  listener.serve((server) => {
    server.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));
    server.on("upgrade", (request, socket, head) => gateway.upgrade(request, socket, head));
    server.on("error", (error) => log.error("cannot accept a connection", { error: error.message }));
  });
  const renew = async (): Promise<void> => {
    if (await listener.renew()) log.info("serving a renewed certificate");
  };
  stack.use(repeat(renew, replica.intervalMs, "cannot serve the renewed certificate", log));

  trimEventsAsTheyCome(
    store,
    options.eventsPerCluster ?? DEFAULT_EVENTS_PER_CLUSTER,
    (error) => log.error("cannot drop old events", { error: messageOf(error) }),
  );
  const beatNow = (): Promise<void> => store.write((transaction) => beat(transaction, replica, false));
  stack.use(repeat(beatNow, replica.intervalMs, "cannot write to the database", log));
  stack.use(repeat(() => sweep(store), SWEEP_MS, "cannot drop old records", log));
  if (store.shared) {
    stack.use(repeat(() => store.refresh(), REFRESH_MS, "cannot read from the database", log));
  }

  const admin = await writeAdminConfig(store, options.stateDir, local);
  log.info("the hub is listening", { url, port, clusters: store.state.clusters.entries().length });
  if (hubOf(store.state).restore) {
    log.warn("the hub was restored, and delivers nothing until an admin runs `farspoke restore --confirm`");
  }
  const running = stack.move();
  const close = (): Promise<void> => running.disposeAsync();
  return { url, port, admin, close, [Symbol.asyncDispose]: close };
}

/** Runs `work` now and after every pause, until disposed. A run of failures is logged once. */
function repeat(work: () => Promise<void>, pauseMs: number, failure: string, log: Logger): AsyncDisposable {
  const stop = new AbortController();
  const done = (async (): Promise<void> => {
    for (let failing = false; !stop.signal.aborted;) {
      failing = await work().then(() => false, (error) => {
        if (!failing) log.error(failure, { error: messageOf(error) });
        return true;
      });
      await setTimeout(pauseMs, undefined, { signal: stop.signal }).catch(() => {});
    }
  })();
  return {
    [Symbol.asyncDispose](): Promise<void> {
      stop.abort();
      return done;
    },
  };
}
