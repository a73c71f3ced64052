import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { cp, mkdir, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { VERSION } from "../../src/version.ts";
import { Stage } from "../demo/stage.ts";
import { testStory } from "../demo/story.ts";
import { ROOT } from "../support/checkout.ts";
import { env, npm, packInto } from "../support/npm.ts";
import { outputOf, scratchDirectory } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";

Deno.test("installed in a project from `npm pack`, farspoke does the main job", async (test) => {
  await using project = await scratchDirectory();
  const tarball = await packInto(project.path);
  await writeFile(join(project.path, "package.json"), "{}");
  await npm(["install", "--ignore-scripts", `./${tarball}`], project.path);
  const farspoke = join(project.path, "node_modules/.bin/farspoke");

  await test.step("Files in the working directory set no flags and run no code", async () => {
    await writeFile(join(project.path, ".env"), "FARSPOKE_OUTPUT=json\n");
    await writeFile(join(project.path, "bunfig.toml"), 'preload = ["./preload.js"]\n');
    await writeFile(join(project.path, "preload.js"), 'console.log("preloaded");\n');
    assert.equal(await outputOf(farspoke, ["version"], { cwd: project.path, env }), `farspoke ${VERSION}\n`);
  });
  await using stage = await Stage.start({ from: [farspoke], env });
  await testStory(test, stage);
});

Deno.test("installed globally from a git URL, farspoke does the main job", async (test) => {
  await using scratch = await scratchDirectory();
  const [repository, prefix] = [join(scratch.path, "repository"), join(scratch.path, "prefix")];
  const filter = (path: string) => !/^(node_modules|dist|\.cache|\.git)$/.test(relative(ROOT, path));
  await cp(ROOT, repository, { recursive: true, filter });
  const identity = [
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "-c",
    "commit.gpgSign=false",
  ];
  for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Snapshot"]]) {
    await outputOf(await findProgram("git"), args, { cwd: repository });
  }
  await mkdir(prefix);
  await npm(["install", "--global", "--prefix", prefix, `git+file://${repository}`], scratch.path);
  assert.ok(
    !existsSync(join(prefix, "lib/node_modules/farspoke/node_modules/deno")),
    "a tool was installed too",
  );

  await using stage = await Stage.start({ from: [join(prefix, "bin/farspoke")], env });
  await testStory(test, stage);
});
