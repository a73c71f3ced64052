/** Everything that the hub serves over HTTP, but for the agents' socket. */
import { type Context, Hono } from "hono";
import type { ApiErrorBody, Caller } from "../../api/hub-api-views.ts";
import { type Route, type RouteName, routes } from "../../api/hub-api.ts";
import { messageOf } from "../../api/logger.ts";
import { ManifestError } from "../../manifest/errors.ts";
import { dashboardApp } from "../dashboard/mod.ts";
import { requireRole } from "../operations/permissions.ts";
import { findToken, tokenState } from "../operations/tokens.ts";
import { invalid, Refusal } from "../refusal.ts";
import type { Store } from "../store/store.ts";
import { type ApiContext, createHandlers } from "./handlers.ts";
import { inputOf } from "./input.ts";
import type { MetricsSources } from "./metrics.ts";

export interface AppOptions extends ApiContext, MetricsSources {
  publicMetrics: boolean;
}

async function authenticate(store: Store, { req }: Context): Promise<Caller> {
  const secret = /^Bearer +(\S+)$/i.exec(req.header("authorization") ?? "")?.[1];
  if (!secret) throw new Refusal(401, "Unauthorized", "Send an API token as `Authorization: Bearer TOKEN`");
  await store.refresh();
  const token = findToken(store, secret);
  if (token?.type !== "api") throw new Refusal(401, "Unauthorized", "The hub does not know this API token");
  const standing = tokenState(token, Date.now());
  if (standing !== "Active") {
    throw new Refusal(401, "Unauthorized", `The API token is ${standing.toLowerCase()}`);
  }
  return { name: token.name, role: token.role, placements: token.placements };
}

export function createApp(options: AppOptions): Hono {
  const { store, log } = options;
  const handlers = createHandlers(options);
  const app = new Hono();

  for (const [name, route] of Object.entries<Route>(routes)) {
    const handle = handlers[name as RouteName] as (request: unknown, caller: Caller) => unknown;
    app.on(route.method, route.path, async (context) => {
      const caller = await authenticate(store, context);
      requireRole(caller, route.role, `${route.method} ${route.path}`);
      return reply(200, await handle(await inputOf(context, route), caller));
    });
  }
  app.get(
    "/healthz",
    (context) => store.outdated ? context.text("restart the hub\n", 503) : context.text("ok\n"),
  );
  app.get("/readyz", async (context) => {
    await store.refresh();
    return context.text("ok\n");
  });
  app.get("/openapi.json", async () => reply(200, (await import("./openapi.ts")).openApiDocument()));
  app.get("/metrics", async (context) => {
    if (!options.publicMetrics) await authenticate(store, context);
    return await (await import("./metrics.ts")).metricsResponse(options);
  });

  app.route("/", dashboardApp());

  app.notFound(({ req }) =>
    failure(404, { reason: "NoSuchRoute", message: `No route is ${req.method} ${req.path}` })
  );
  app.onError((error, { req }) => {
    const refusal = error instanceof ManifestError ? invalid(error.message) : error;
    if (refusal instanceof Refusal) return failure(refusal.status, refusal);
    log.error("cannot answer a request", { method: req.method, path: req.path, error: messageOf(error) });
    return failure(500, { reason: "InternalError", message: "The hub could not answer; its log says why" });
  });
  return app;
}

function reply(status: number, body: unknown): Response {
  return new Response(JSON.stringify(body), {
    status,
    headers: {
      "content-type": "application/json",
      "cache-control": "no-store",
      "x-content-type-options": "nosniff",
      ...status === 401 && { "www-authenticate": "Bearer" },
    },
  });
}

function failure(status: number, { reason, message }: ApiErrorBody): Response {
  return reply(status, { reason, message });
}
