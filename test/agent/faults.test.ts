import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type SeenRequest, startFaultProxy } from "../support/fault-proxy.ts";
import { AGENT, startSite } from "../support/site.ts";
import { answers, startCopying } from "./fixtures.ts";

const site = await startSite({ agent: false });
const { plane } = site;
Deno.test.afterAll(() => site.stop());

const watched = (requests: SeenRequest[]) =>
  requests.map(({ path, query }) => [path, query.get("labelSelector"), query.get("fieldSelector")].join(" "))
    .sort();

Deno.test("a watch whose bytes are swallowed is reopened, and the copies converge (case 1)", async () => {
  await using proxy = await startFaultProxy(plane, { identity: AGENT });
  await using agent = await site.startAgent(["--watch-timeout=2s"], { kubeconfigPath: proxy.kubeconfigPath });
  const copying = await startCopying(site, "swallowed");
  await site.ready(copying.fanout);
  await agent.until(() => proxy.openWatches(/configmaps/).length > 0 && proxy.swallowWatches() > 0);
  await copying.converges("second");
});

Deno.test("five restarts of the API server leave the same watches, at a bounded request rate (case 2)", async () => {
  await using proxy = await startFaultProxy(plane, { identity: AGENT });
  await using agent = await site.startAgent([], { kubeconfigPath: proxy.kubeconfigPath });
  const copying = await startCopying(site, "restarts");
  await site.ready(copying.fanout);
  await copying.converges("before");
  const watches = await agent.until(() => {
    const open = watched(proxy.openWatches());
    // None is still being opened.
    assert.deepEqual(new Set(open), new Set(watched(proxy.requests(({ watch }) => watch))));
    return open;
  });
  const [started, requestsBefore] = [performance.now(), proxy.requests().length];

  for (let restart = 0; restart < 5; restart++) await plane.restart();
  await copying.converges("after");
  await agent.until(() => assert.deepEqual(watched(proxy.openWatches()), watches));
  const perSecond = (proxy.requests().length - requestsBefore) / ((performance.now() - started) / 1000);
  assert(perSecond < 3 * watches.length, `${perSecond} requests a second for ${watches.length} watches`);
});

Deno.test("after etcd is restored to an older snapshot, the same agent converges (case 3)", async () => {
  await using _agent = await site.startAgent();
  const copying = await startCopying(site, "restored");
  await site.ready(copying.fanout);
  const snapshot = await plane.snapshot();
  for (let edit = 0; edit < 100; edit++) await copying.edit(`lost-${edit}`);
  await copying.converges("lost");
  await plane.restore(snapshot);
  await copying.converges("after");
  await site.delete(copying.copy);
  await copying.reaches("after");
  await site.patch(copying.fanout, { spec: { resyncPeriod: "20m" } });
  await site.ready(copying.fanout);
});

Deno.test("a replaced token file is reread once the old token is revoked (case 6)", async () => {
  const tokenFile = join(plane.directory, "token");
  async function issueTo(account: string) {
    await plane.kubectl(["create", "serviceaccount", account]);
    await plane.kubectl([
      "create",
      "clusterrolebinding",
      account,
      "--clusterrole=cluster-admin",
      `--serviceaccount=default:${account}`,
    ]);
    await writeFile(tokenFile, await plane.kubectl(["create", "token", account]));
  }
  await issueTo("old");
  const kubeconfigPath = await plane.kubeconfigFor(AGENT);
  const config = JSON.parse(await readFile(kubeconfigPath, "utf8"));
  config.users[0].user = { tokenFile: "token" };
  await writeFile(kubeconfigPath, JSON.stringify(config));
  await using agent = await site.startAgent([], { kubeconfigPath });
  const copying = await startCopying(site, "token");
  await site.ready(copying.fanout);

  await issueTo("new");
  await plane.kubectl(["delete", "serviceaccount/old", "clusterrolebinding/old"]);
  await copying.converges("second");
  await agent.until(async () => {
    const lastWrite = (await plane.writes({ namespace: "token", resource: "configmaps", code: 200 })).at(-1);
    assert.equal(lastWrite?.user, "system:serviceaccount:default:new");
  });
  await answers(agent, "/readyz", "200 ok");
});

Deno.test("a kubeconfig with a new certificate is taken up without a new term", async () => {
  const kubeconfigPath = await plane.kubeconfigFor(AGENT);
  await using agent = await site.startAgent([], { kubeconfigPath });
  const copying = await startCopying(site, "certificate");
  // In one step, since a file that stays empty ends the term.
  writeFileSync(kubeconfigPath, await readFile(await plane.kubeconfigFor({ ...AGENT, user: "renewed" })));
  let edits = 0;
  await agent.until(async () => {
    await copying.converges(`edit-${edits++}`);
    return (await plane.writes({ user: "renewed", namespace: "certificate" })).length > 0;
  });
  assert.equal(agent.logs.match(/"msg":"leading"/g)?.length, 1);
});
