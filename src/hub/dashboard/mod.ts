/** The dashboard: static files that call the hub's API with a bearer token, as the CLI does. */
import { Hono } from "hono";
import type { Asset } from "./assets.ts";

/** Serves `/` and `/assets/*`. It holds no data, so it needs no credentials. */
export function dashboardApp(): Hono {
  let assets: Promise<Map<string, Asset>> | undefined;
  return new Hono().on("GET", ["/", "/assets/*"], async (context) => {
    assets ??= import("./assets.ts").then(({ buildAssets }) => buildAssets());
    const asset = (await assets).get(context.req.path);
    if (!asset) return context.notFound();
    const unchanged = context.req.header("if-none-match") === asset.headers.etag;
    return new Response(unchanged ? null : asset.body, {
      status: unchanged ? 304 : 200,
      headers: asset.headers,
    });
  });
}
