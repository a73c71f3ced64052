/** What reaches the cluster is what was given, to the character and to the digit. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import {
  bundle,
  clusterFanout,
  configMap,
  copyOf,
  crd,
  holds,
  manifests,
  object,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const site = await startSite();
Deno.test.afterAll(() => site.stop());

const TYPE = "test.example.com/v1";
const namespaceSelectors = [{ matchLabels: { gets: "copies" } }];
await site.apply(namespace("target", { gets: "copies" }), crd("Topic"));
await waitUntil(() => site.client.create(object(TYPE, "Topic", "default/first")));

const digits = "[9223372036854775807,-9223372036854775808,9007199254740993,1000000000000000000,0.25]";
const spec = {
  "<<": { limits: JSON.parse(digits, (_, value, { source }) => source ? JSON.rawJSON(source) : value) },
};

/** By kubectl, so that Farspoke's own client does not judge itself. */
async function storedLimits(name: string) {
  const stored = await site.plane.kubectl(["get", "--raw", `/apis/${TYPE}/namespaces/target/topics/${name}`]);
  return stored.match(/"limits":(\[.*?\])/)?.[1];
}

Deno.test("every character arrives unchanged, in a copy, a manifest and an annotation", async () => {
  const codes = [...Array(0x10000).keys(), 0x1f600, 0x10ffff].filter((code) =>
    code < 0xd800 || code > 0xdfff
  );
  const text = String.fromCodePoint(...codes).replace(/./gsu, "$& ");
  const data = { text, marker: "a\u2028--- b\u0085... c" };
  const annotations = { note: " \u0085 \u007f \u2029 " };
  const source = configMap("default/copied", data, { metadata: { annotations } });
  const given = configMap("target/given", data, { metadata: { annotations } });
  const copies = [copyOf(source, { keepAnnotations: ["note"] })];
  await site.client.create(source);
  await site.client.create(clusterFanout("characters", { namespaceSelectors, resources: copies }));
  await site.client.create(bundle("characters", { resources: manifests(given) }));
  for (const target of [configMap("target/copied"), given]) {
    const live = await site.appears(target);
    assert.ok(live.data.text === text, `${live.metadata.name} differs`);
    assert.deepEqual([live.data.marker, live.metadata.annotations.note], [data.marker, annotations.note]);
  }
});

Deno.test("a 64-bit integer keeps its digits in a copy, a manifest, a template and a lookup", async () => {
  const source = object(TYPE, "Topic", "default/copied", { spec });
  const most = '${{ string(lookups.source.spec["<<"].limits[0]) }}';
  const owner = clusterFanout("digits", {
    namespaceSelectors,
    lookups: [{ as: "source", apiVersion: TYPE, kind: "Topic", namespace: "default", name: "copied" }],
    resources: [
      copyOf(source),
      { manifest: object(TYPE, "Topic", "given", { spec }) },
      { template: object(TYPE, "Topic", "${{ namespace.name }}", { spec }) },
      { template: configMap("looked-up", { most }) },
    ],
  });
  await site.client.create(source);
  await site.client.create(owner);
  await site.ready(owner);
  for (const name of ["copied", "given", "target"]) assert.equal(await storedLimits(name), digits, name);
  await holds(site, configMap("target/looked-up"), { data: { most: "9223372036854775807" } });
});

Deno.test("a long integer that is nested thousands deep neither holds up nor rounds another resource", async () => {
  const nested = `${"[".repeat(9000)}9223372036854775807${"]".repeat(9000)}`;
  const deep = bundle("default/deep", {
    resources: manifests(object(TYPE, "Topic", "deep", { spec: "NESTED" })),
  });
  const path = "/apis/farspoke.io/v1alpha1/namespaces/default/bundles";
  await site.plane.kubectl(
    ["create", "--raw", path, "-f", "-"],
    JSON.stringify(deep).replace('"NESTED"', nested),
  );
  const neighbour = bundle("neighbour", {
    resources: manifests(object(TYPE, "Topic", "target/neighbour", { spec })),
  });
  await site.agent.kill();
  await site.apply(neighbour);
  await site.startAgent();
  await site.ready(neighbour);
  assert.equal(await storedLimits("neighbour"), digits);
});

Deno.test("a field named like one of JavaScript's own arrives too", async () => {
  const fields = { prototype: { a: 1 }, constructor: "b" };
  const topic = object(TYPE, "Topic", "target/named", fields);
  await site.apply(bundle("named", { resources: manifests(topic) }));
  await holds(site, topic, fields);
});

Deno.test("a Job is copied without the selector that the cluster gave it", async () => {
  const pod = { restartPolicy: "Never", containers: [{ name: "a", image: "a" }] };
  const job = object("batch/v1", "Job", "default/once", { spec: { template: { spec: pod } } });
  await site.apply(
    job,
    clusterFanout("job", { namespaceSelectors, resources: [copyOf(job, { keepLabels: ["*"] })] }),
  );
  const copy = await site.appears(object("batch/v1", "Job", "target/once"));
  assert.deepEqual(Object.values(copy.spec.selector.matchLabels), [copy.metadata.uid]);
});

Deno.test("a field that the kind does not have is refused by name, not dropped", async () => {
  const owner = bundle("typo", { resources: manifests(configMap("target/typo", {}, { dtaa: { a: "1" } })) });
  await site.apply(owner);
  const { status } = await site.condition(owner, "Stalled");
  assert.match(status.failures[0].message, /dtaa/);
  assert.equal(await site.find(configMap("target/typo")), undefined);
});
