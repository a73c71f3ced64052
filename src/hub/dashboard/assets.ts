/** The dashboard's files as browsers get them. Types are stripped here, so there is no build step. */
import { createHash } from "node:crypto";
import { transform } from "sucrase";
import { routes } from "../../api/hub-api.ts";
import { FILES, LIBRARIES } from "./sources.ts";

export interface Asset {
  body: string;
  headers: Record<string, string>;
}

const BROWSER = "assets/hub/dashboard/browser";
const SCRIPT = "text/javascript";
const TYPES: Record<string, string> = { css: "text/css", svg: "image/svg+xml" };

// Every URL is relative, so that a proxy may serve the hub under a path.
const IMPORT_MAP = JSON.stringify({
  imports: Object.fromEntries(Object.keys(LIBRARIES).map((name) => [name, `./assets/${name}.js`])),
});

const POLICY = [
  "default-src 'none'",
  `script-src 'self' 'sha256-${digest(IMPORT_MAP)}'`,
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Farspoke</title>
<link rel="icon" href="${BROWSER}/icon.svg">
<link rel="stylesheet" href="${BROWSER}/style.css">
<script type="importmap">${IMPORT_MAP}</script>
<script type="module" src="${BROWSER}/main.tsx"></script>
<noscript>The Farspoke dashboard needs JavaScript.</noscript>
`;

function digest(text: string): string {
  return createHash("sha256").update(text).digest("base64");
}

function asset(body: string, type: string): Asset {
  const headers = {
    "content-type": `${type}; charset=utf-8`,
    "content-security-policy": POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
    "etag": `"${digest(body)}"`,
  };
  return { body, headers };
}

function toJavaScript(source: string, filePath: string): string {
  return transform(source, {
    filePath,
    transforms: filePath.endsWith("x") ? ["typescript", "jsx"] : ["typescript"],
    jsxRuntime: "automatic",
    jsxImportSource: "preact",
    production: true,
    disableESTransforms: true,
  }).code;
}

/** By request path. */
export function buildAssets(): Map<string, Asset> {
  // Browsers get the route table without its schemas.
  const table = `export const routes = ${
    JSON.stringify(routes, [...Object.keys(routes), "method", "path"])
  };`;
  const assets = new Map([["/", asset(PAGE, "text/html")], ["/assets/api/hub-api.ts", asset(table, SCRIPT)]]);
  for (const [name, source] of Object.entries(LIBRARIES)) {
    assets.set(`/assets/${name}.js`, asset(source, SCRIPT));
  }
  for (const [file, source] of Object.entries(FILES)) {
    const type = TYPES[file.slice(-3)];
    const { pathname } = new URL(file, "http://hub/assets/hub/dashboard/");
    assets.set(pathname, type ? asset(source, type) : asset(toJavaScript(source, file), SCRIPT));
  }
  return assets;
}
