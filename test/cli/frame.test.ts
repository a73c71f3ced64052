import assert from "node:assert/strict";
import * as fc from "fast-check";
import { commandPath, commandTree } from "../../src/cli/frame/command.ts";
import { tableLines } from "../../src/cli/frame/table.ts";
import { printable } from "../../src/cli/frame/terminal.ts";
import { address, keyValues } from "../../src/cli/frame/values.ts";
import { createProgram } from "../../src/cli/program.ts";
import { runFarspoke } from "../support/farspoke.ts";
import { toYamlStream } from "../support/yaml.ts";
import { configMap, directoryWith, exits, fails, inShell, secret, stdoutOf } from "./expectations.ts";

const program = await createProgram();
const commands = commandTree(program).filter((command) => command.name() !== "__complete");
const RENDER = ["render", "-f", "-", "--name", "app"];

Deno.test("every command's help has examples, and they use only flags that exist", async () => {
  for (const command of commands) {
    const help = await stdoutOf(runFarspoke([...commandPath(command).split(" ").slice(1), "--help"]));
    const lines = [...(help.split("Examples:")[1] ?? "").matchAll(/^ {2}(?!#).*?\b(farspoke [^|\n]*)/gm)];
    assert.ok(lines.length > 0, `${commandPath(command)} has no example`);
    for (const [, line] of lines) {
      const used = commands.findLast((candidate) => `${line} `.startsWith(`${commandPath(candidate)} `))!;
      const flags = used.options.flatMap(({ long, short }) => [long, short]);
      for (const flag of line!.match(/(?<= )--?[a-z][a-z-]*/g) ?? []) assert.ok(flags.includes(flag), line);
    }
  }
});

Deno.test("a typo in a command or a flag gets a suggestion", async () => {
  await fails(runFarspoke(["aply"]), /Did you mean apply\?/);
  await fails(runFarspoke(["get", "clustres"]), /Did you mean clusters\?/);
  await fails(runFarspoke(["apply", "-f", "x", "--prnue"]), /Did you mean --prune\?/);
  await fails(runFarspoke(["describe", "shop-412"]), /After "describe" comes one of: cluster, placement\./);
});

Deno.test("a flag may come before its command, and --version works", async () => {
  const stdin = toYamlStream([configMap("c")]);
  const early = await stdoutOf(runFarspoke(["-o", "json", "--name=app", "render", "-f", "-"], { stdin }));
  assert.deepEqual(JSON.parse(early), { items: [configMap("c")] });
  await fails(
    runFarspoke(["--hub-config", "a.json", "get", "-o", "json", "clusters"]),
    /Cannot read a\.json/,
  );
  await fails(runFarspoke(["--hub-config", "a.json", "gte"]), /Did you mean get/);
  assert.match(await stdoutOf(runFarspoke(["--version"])), /^\d+\.\d+\.\d+/);
});

Deno.test("a group without its subcommand shows its help and exits 2", async () => {
  assert.match((await exits(2, runFarspoke(["rollout"]))).stderr, /promote/);
});

Deno.test("every flag is also a variable, which the flag beats", async () => {
  for (const { long, envVar } of commands.slice(1).flatMap((command) => command.options)) {
    assert.equal(envVar, `FARSPOKE_${long!.slice(2).toUpperCase().replaceAll("-", "_")}`);
  }
  const stdin = toYamlStream([secret("s", { pin: "canary" })]);
  const env = { FARSPOKE_FILE: "-", FARSPOKE_NAME: "app", FARSPOKE_OUTPUT: "json" };
  assert.equal(JSON.parse(await stdoutOf(runFarspoke(["render"], { stdin, env }))).items.length, 1);
  assert.match(await stdoutOf(runFarspoke(["render", "-o", "yaml"], { stdin, env })), /^apiVersion/);
  await fails(runFarspoke(["render"], { stdin, env: { ...env, FARSPOKE_OUTPUT: "xml" } }), /FARSPOKE_OUTPUT/);
});

Deno.test("a switch whose variable says false is off", async () => {
  const stdin = toYamlStream([secret("s", { pin: "canary" })]);
  const render = (value: string) => runFarspoke(RENDER, { stdin, env: { FARSPOKE_SHOW_SECRETS: value } });
  for (const off of ["false", "0", "False", ""]) assert.match(await stdoutOf(render(off)), /\(hidden\)/);
  for (const on of ["true", "1"]) assert.ok((await stdoutOf(render(on))).includes(btoa("canary")));
  await fails(render("flase"), /FARSPOKE_SHOW_SECRETS is "flase"/);
});

Deno.test("large output arrives whole through a slow pipe, a closed pipe is quiet, and a full disk is an error", async () => {
  const objects = Array.from(
    { length: 500 },
    (_, index) => configMap(`c${index}`, { text: "x".repeat(8000) }),
  );
  await using directory = await directoryWith({ "big.yaml": objects });
  const piped = (tail: string) =>
    inShell("bash", ["-c", `set -o pipefail; farspoke render -f big.yaml --name big -o json ${tail}`], {
      cwd: directory.path,
    });
  assert.deepEqual(JSON.parse(await stdoutOf(piped("| dd bs=512 status=none"))).items, objects);
  assert.deepEqual(await piped("| head -c 1"), { code: 0, stdout: "{", stderr: "" });
  await fails(piped("> /dev/full"), /cannot write the output/);
});

const hostile = fc.string({
  unit: fc.oneof(
    fc.constantFrom(..."\x1b\x07\x9b\r\n\t\u202e\\"),
    fc.string({ unit: "binary", maxLength: 1 }),
  ),
});

Deno.test("no control character survives printing, and printed JSON reads back the same", async () => {
  await fc.assert(
    fc.asyncProperty(hostile, (text) => {
      assert.doesNotMatch(printable(text).replace(/[\n\t]/g, ""), /[\p{Cc}\u202e]/u);
      assert.doesNotMatch(tableLines(undefined, [[text, text]])[0]!, /\p{Cc}/u);
      assert.equal(JSON.parse(printable(JSON.stringify(text))), text);
    }),
    { seed: 1 },
  );
});

Deno.test("rendered YAML with control characters reads back the same", async () => {
  const data = Object.fromEntries(
    (await fc.sample(hostile, { seed: 1, numRuns: 200 })).map((text, index) => [`k${index}`, text]),
  );
  const yaml = await stdoutOf(
    runFarspoke(RENDER, { stdin: printable(JSON.stringify(configMap("c", data))) }),
  );
  assert.doesNotMatch(yaml.replace(/[\n\t]/g, ""), /\p{Cc}/u);
  assert.deepEqual(
    JSON.parse(await stdoutOf(runFarspoke([...RENDER, "-o", "json"], { stdin: yaml }))).items[0].data,
    data,
  );
});

Deno.test("addresses and pairs parse as users type them", () => {
  assert.deepEqual([":80", "80", "a.b:0", "[::1]:443"].map(address), [
    { host: undefined, port: 80 },
    { host: undefined, port: 80 },
    { host: "a.b", port: 0 },
    { host: "::1", port: 443 },
  ]);
  for (const bad of ["", "host", "::1:80", ":65536", "https://a:1"]) {
    assert.throws(() => address(bad), /HOST:PORT/);
  }
  assert.deepEqual(keyValues("a=1, b=", { c: "3" }), { a: "1", b: "", c: "3" });
  assert.throws(() => keyValues("a", undefined), /key=value/);
});
