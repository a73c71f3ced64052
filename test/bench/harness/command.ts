import { BINARY } from "../../support/farspoke.ts";

export interface TimedCommand {
  ms: number;
  stdout: string;
}

/** Runs the binary in an empty environment, with nothing else on the clock. A status not in `codes` throws. */
export async function timeCommand(args: string[], codes = [0]): Promise<TimedCommand> {
  const startedAt = performance.now();
  const { code, stdout, stderr } = await new Deno.Command(BINARY, { args, clearEnv: true }).output();
  const ms = performance.now() - startedAt;
  const decoder = new TextDecoder();
  if (!codes.includes(code)) {
    throw new Error(`farspoke ${args.join(" ")} exited with ${code}: ${decoder.decode(stderr).slice(-2000)}`);
  }
  return { ms, stdout: decoder.decode(stdout) };
}
