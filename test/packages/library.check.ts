import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Stage } from "../demo/stage.ts";
import { testStory } from "../demo/story.ts";
import { BINARY, ensureBinary } from "../support/farspoke.ts";
import { npm, packInto } from "../support/npm.ts";
import { outputOf, scratchDirectory } from "../support/process.ts";

/** Is the story's hub, agent and kubeconfig check. The operator's commands go to the binary. */
const PROGRAM = `
import { checkKubeconfig, startAgent, startHub } from "./farspoke/mod.ts";

const [command, ...rest] = Deno.args;
const flag = (name: string) => rest.includes(name) ? rest[rest.indexOf(name) + 1] : undefined;
const [host, port] = flag("--listen")?.split(":") ?? [];
const server = { stateDir: flag("--state-dir")!, listen: { host, port: Number(port) }, log: console };

if (command === "hub") {
  await startHub(server);
} else if (command === "agent") {
  await startAgent({ ...server, name: flag("--name"), join: flag("--join") });
} else if (command === "check-kubeconfig") {
  const verdict = checkKubeconfig(await Deno.readFile(rest[0]));
  console.log(JSON.stringify(verdict));
  Deno.exit(verdict.valid ? 0 : 1);
} else {
  Deno.exit((await new Deno.Command(${JSON.stringify(BINARY)}, { args: Deno.args }).spawn().status).code);
}
`;

Deno.test("a Deno program outside the checkout does the main job with mod.ts", async (test) => {
  await ensureBinary();
  await using project = await scratchDirectory();
  const library = join(project.path, "farspoke");
  await mkdir(library);
  await outputOf("tar", ["-xzf", await packInto(project.path), "-C", library, "--strip-components=1"], {
    cwd: project.path,
  });
  await npm(["install", "--omit=dev", "--ignore-scripts"], library);
  const main = join(project.path, "main.ts");
  await writeFile(main, PROGRAM);
  await using stage = await Stage.start({
    from: [Deno.execPath(), "run", "--allow-all", "--node-modules-dir=manual", main],
  });
  await testStory(test, stage);
});
