import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import { ROOT } from "../support/checkout.ts";

/** What each folder of src imports directly. It may also import whatever those may. */
const BELOW: Record<string, string[]> = {
  "cli": ["agent", "hub", "install"],
  "agent": ["controllers", "link"],
  "controllers": ["apply"],
  "apply": ["kube", "health"],
  "health": ["api"],
  "kube": ["manifest"],
  "hub": ["manifest", "link"],
  "link": ["manifest"],
  "install": ["api"],
  "manifest": ["api"],
  "api": ["util", "version.ts"],
  "util": [],
  "version.ts": ["../package.json"],
};

const reachable = (layer: string): string[] => [layer, ...(BELOW[layer] ?? []).flatMap(reachable)];
const layerOf = (path: string) => path.startsWith("../") ? path : path.split("/")[0]!;

const sources = readdirSync(join(ROOT, "src"), { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith(".ts"))
  .map((path) => ({
    path,
    code: readFileSync(join(ROOT, "src", path), "utf8").replace(/^\s*(\/?\*|\/\/).*/gm, ""),
  }));

const imports = sources.flatMap(({ path, code }) =>
  [...code.matchAll(/(?:^(?:import|export|\})[^"\n]*\bfrom |^import |\bimport\(\s*)"([^"]+)"/gm)]
    .map(([, specifier]) => ({ path, specifier: specifier! }))
);

Deno.test("imports point one way", () => {
  const local = imports.filter(({ specifier }) => specifier.startsWith("."));
  assert.ok(local.length > sources.length);
  const wrong = local.filter(({ path, specifier }) =>
    !reachable(layerOf(path)).includes(layerOf(join(dirname(path), specifier)))
  );
  assert.deepEqual(wrong, []);
});

Deno.test("the source imports exactly the packages that it depends on", () => {
  const used = imports.filter(({ specifier }) => !/^(\.|node:)/.test(specifier))
    .map(({ specifier }) => specifier.match(/^(@[^/]+\/)?[^/]+/)![0]);
  // The typings wrap commander, their peer dependency, and Bun runs the command that npm installs.
  assert.deepEqual(
    [...new Set([...used, "commander", "bun"])].sort(),
    Object.keys(manifest.dependencies).sort(),
  );
});

Deno.test("the source uses no API that only Deno or only Bun has", () => {
  assert.deepEqual(sources.filter(({ code }) => /\b(Deno|Bun)\.\w/.test(code)).map(({ path }) => path), []);
});
