// Run by Bun, whose command line takes no plugins: bun build/bun-compile.js ENTRY OUTFILE [ARCH]
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import process from "node:process";

const [entry, outfile, arch] = process.argv.slice(2);

// Bun keeps one module for each path, but the dashboard needs some files both as code and as text.
const textImports = {
  name: "text imports",
  setup(build) {
    build.onResolve({ filter: /\?text$/ }, ({ path, resolveDir }) => ({
      path: resolve(resolveDir, path.replace(/\?text$/, ".txt")),
      namespace: "text",
    }));
    build.onLoad({ filter: /./, namespace: "text" }, async ({ path }) => ({
      contents: await readFile(path.replace(/\.txt$/, ""), "utf8"),
      loader: "text",
    }));
  },
};

await Bun.build({
  entrypoints: [entry],
  plugins: [textImports],
  minify: { whitespace: true, syntax: true, identifiers: true, keepNames: true },
  bytecode: true,
  format: "esm",
  splitting: true,
  compile: {
    outfile,
    ...arch && { target: `bun-linux-${arch}` },
    // Keeps the bytecode that an agent runs on few pages, which saves 2.5 MB. `npm run layout` records it.
    bytecodeOrder: resolve(import.meta.dirname, "bytecode.order"),
    // Otherwise files in the working directory could set flags, or preload code.
    autoloadDotenv: false,
    autoloadBunfig: false,
  },
});
