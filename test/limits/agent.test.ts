import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";
import { startCopying } from "../agent/fixtures.ts";
import { bundle, fanout, grant, readyMessage, secret, serviceAccount } from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";
import { capped, MIB } from "./capped.ts";
import { ALIASES, ENDLESS_LOOP, nested, TOO_LONG_A_LIST, TOO_MANY_OBJECTS } from "./runaways.ts";

const site = await startSite({ agent: false });
Deno.test.afterAll(() => site.stop());
await site.startAgent([], { from: await capped({ cpuSeconds: 60 }) });
const bystander = await startCopying(site, "bystander");
await site.apply(namespace("greedy", { "farspoke.io/tenant": "greedy" }), serviceAccount("greedy/default"));
await site.apply(...grant("greedy", "greedy/default"));

const stored = (key, content) => (path) => [
  bundle(path, { secretRefs: [{ name: path.split("/")[1] }] }),
  secret(path, { [key]: content() }),
];
const templated = (resources) => (path) => [fanout(path, { allNamespaces: true, resources })];
const gzipped = () => Buffer.concat(Array(900).fill(gzipSync(Buffer.alloc(MIB, "#"))));
const quickly = { params: { [constants.BROTLI_PARAM_QUALITY]: 2 } };

for (
  const [name, objectsAt, message] of [
    ["gzip", stored("a.yaml.gz", gzipped), /inflates to more than 16 MiB/],
    [
      "brotli",
      stored("a.yaml.br", () => brotliCompressSync(Buffer.alloc(64 * MIB, "#"), quickly)),
      /inflates to more than 16 MiB/,
    ],
    ["nesting", stored("a.json", () => nested(100_000)), /nested more than 128/],
    ["aliases", stored("a.yaml", () => ALIASES), /aliases expand to more than 32 MiB/],
    ["cost", templated(ENDLESS_LOOP), /CEL cost exceeds the limit/],
    ["list", templated(TOO_LONG_A_LIST), /objects of one resource exceed the limit/],
    ["objects", templated(TOO_MANY_OBJECTS), /objects of one resource exceed the limit/],
  ]
) {
  Deno.test(`a capped agent refuses a tenant's runaway ${name}, writes none of it, and serves others`, async () => {
    const objects = objectsAt(`greedy/${name}`);
    await site.apply(...objects.toReversed());
    await bystander.converges(`during ${name}`);
    assert.match(
      readyMessage(await site.condition(objects[0], "Stalled", { reason: "LimitExceeded" })),
      message,
    );
    await bystander.converges(`after ${name}`);
    assert.deepEqual(await site.writes({ resource: "configmaps", namespace: "greedy" }), []);
  });
}
