// Other tests prove nothing unless these faults really happen.
import assert from "node:assert/strict";
import { startControlPlane } from "../support/control-plane.ts";
import { waitUntil } from "../support/wait-until.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { runProcess, startProcess } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";

const plane = await startControlPlane();
Deno.test.afterAll(() => plane.stop());
const kubectl = await findProgram("kubectl");

for (const http2 of [true, false]) {
  const version = http2 ? "HTTP/2" : "HTTP/1.1";
  const through = (proxy) => [`--kubeconfig=${proxy.kubeconfigPath}`, `--cache-dir=${plane.directory}/cache`];

  Deno.test(`the fault proxy fails, drops and holds requests over ${version}`, async () => {
    await using proxy = await startFaultProxy(plane, {
      http2,
      identity: { user: version, groups: ["system:masters"] },
    });
    const create = (name) =>
      runProcess(kubectl, [...through(proxy), "create", "configmap", `${name}-${http2}`]);

    proxy.inject(/^POST/, { type: "fail", status: 403 }, { times: 1 });
    assert.match((await create("failed")).stderr, /injected fault/);
    proxy.inject(/^POST/, { type: "drop" }, { times: 1 });
    assert.equal((await create("dropped")).code, 1);
    proxy.inject(/^POST/, { type: "drop-answer" }, { times: 1 });
    assert.equal((await create("unanswered")).code, 1);

    const hold = proxy.inject(/^POST/, { type: "hold" });
    const held = create("held");
    await waitUntil(() => hold.hits === 1);
    const written = async () => (await plane.writes({ user: version })).map(({ name }) => name);
    await waitUntil(async () => assert.deepEqual(await written(), [`unanswered-${http2}`]));
    hold.lift();
    assert.equal((await held).code, 0);
    await waitUntil(async () => assert.deepEqual(await written(), [`unanswered-${http2}`, `held-${http2}`]));
  });

  Deno.test(`a swallowed watch stays open and silent over ${version}`, async () => {
    await using proxy = await startFaultProxy(plane, { http2 });
    const watch = (resource) =>
      startProcess(kubectl, [...through(proxy), "get", "--raw", `${resource}?watch=1&resourceVersion=0`]);
    await using swallowed = watch("/api/v1/secrets");
    await using spared = watch("/api/v1/namespaces/default/secrets");
    await waitUntil(() => proxy.openWatches().length === 2);

    assert.equal(proxy.swallowWatches(/v1\/secrets/), 1);
    await plane.kubectl(["create", "secret", "generic", `late-${http2}`]);
    await waitUntil(() => spared.logs.includes(`late-${http2}`));
    assert.ok(swallowed.running && !swallowed.logs.includes(`late-${http2}`));

    assert.equal(proxy.endWatches(/default/), 1);
    assert.equal((await spared.exited).code, 0);
    proxy.dropConnections();
    await swallowed.exited;
    await waitUntil(() => proxy.openWatches().length === 0);
  });
}
