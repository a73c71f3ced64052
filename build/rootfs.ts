/** `npm run rootfs`: compiles, and writes dist/rootfs for the Dockerfile. */
import { join } from "node:path";
import { compile, ROOT } from "./binary.ts";
import { writeRootfs } from "./image.ts";

const binary = join(ROOT, "dist/farspoke");
await compile({ outfile: binary });
await writeRootfs(binary, join(ROOT, "dist/rootfs"));
console.error("Wrote dist/rootfs");
