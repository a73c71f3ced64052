// The entry of the binary that Bun compiles: it sizes the runtime for a small box, and then runs the CLI.
import process from "node:process";

// The engine takes these only from its environment.
const SMALL_HEAP = {
  // On a machine with much memory it would let the heap triple between collections.
  BUN_JSC_forceRAMSize: String(160 * 2 ** 20),
  BUN_JSC_smallHeapGrowthFactor: "1.5",
  BUN_JSC_mediumHeapGrowthFactor: "1.3",
  // At its default of a third, that little growth would make every second collection a full one.
  BUN_JSC_minEdenToOldGenerationRatio: "0.27",
  // Its top compiler, and pages that it readies ahead, cost an agent more memory than they save time.
  BUN_JSC_useFTLJIT: "0",
  BUN_JSC_useWarmUpMarkedBlocks: "0",
  // In milliseconds: a pass would only fault in again what was just handed back.
  MIMALLOC_PURGE_HOLES_MIN_INTERVAL: "1000",
};

const args = process.argv.slice(2);
if (args[0] === "agent") {
  if (!("BUN_JSC_forceRAMSize" in process.env)) {
    process.execve(process.execPath, [process.execPath, ...args], { ...SMALL_HEAP, ...process.env });
  }
  (await import("./jit.js")).compileOnlyUnderLoad();
}
await import("../src/cli/main.ts");
