import process from "node:process";
import { run } from "./frame/run.ts";
import { createProgram } from "./program.ts";

const args = process.argv.slice(2);
void createProgram(args[0]).then((program) => run(program, args));
