import assert from "node:assert/strict";
import process from "node:process";
import { crds } from "../../src/api/crd.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { forcePass } from "../support/objects.ts";
import { AGENT, type AgentProcess, namespace, startSite } from "../support/site.ts";
import { answers, exposes, LEASE, probe, renewals, startCopying } from "./fixtures.ts";

const site = await startSite({ agent: false, controllerManager: true });
const { plane } = site;
Deno.test.afterAll(() => site.stop());

// No test waits this long, so whoever takes such a Lease did not wait for it to run out.
const ENDLESS = ["--lease-duration=1h"];
const BRIEF = ["--lease-duration=4s"];
// A stall of a few seconds neither ends a term nor carries a write into the next.
const STEADY = ["--lease-duration=12s"];

const leads = (agent: AgentProcess) => exposes(agent, "farspoke_agent_leader 1");
const as = async (user: string) => ({ kubeconfigPath: await plane.kubeconfigFor({ ...AGENT, user }) });

Deno.test("a standby is ready and writes nothing, and SIGTERM hands over to it at once", async () => {
  await using first = await site.startAgent(ENDLESS);
  await using second = await site.startAgent(ENDLESS, await as("standby"));
  const copying = await startCopying(site, "handover");
  await site.ready(copying.fanout);
  await exposes(second, "farspoke_agent_leader 0");
  assert.deepEqual(await plane.writes({ user: "standby" }), []);

  assert.equal((await first.kill("SIGTERM")).code, 0);
  await leads(second);
  await copying.converges("second");
});

Deno.test("a restarted agent retakes its own Lease at once", async () => {
  await (await site.startAgent(ENDLESS)).kill("SIGKILL");
  await using restarted = await site.startAgent(ENDLESS);
  await leads(restarted);
});

Deno.test("a holder on another host is waited for, whatever its clock says", async () => {
  await (await site.startAgent()).kill();
  const renew = (leaseDurationSeconds: number, renewTime: string) =>
    site.patch(LEASE, { spec: { holderIdentity: "elsewhere", leaseDurationSeconds, renewTime } });
  await renew(3600, "2001-01-01T00:00:00.000000Z");
  await using agent = await site.startAgent(BRIEF);
  await exposes(agent, "farspoke_agent_leader 0");
  await renew(1, "2999-01-01T00:00:00.000000Z");
  await leads(agent);
});

Deno.test("a leader that cannot renew stops writing before its Lease passes on", async () => {
  await using proxy = await startFaultProxy(plane, { identity: { ...AGENT, user: "cut-off" } });
  await using first = await site.startAgent(STEADY, { kubeconfigPath: proxy.kubeconfigPath });
  await using second = await site.startAgent(STEADY, await as("successor"));
  const copying = await startCopying(site, "fenced");
  await copying.reaches("first");

  proxy.inject(/\/leases/, { type: "fail", status: 500 });
  let edits = 0;
  await second.until(async () => {
    await copying.edit(`edit-${edits++}`);
    return (await probe(second, "/metrics")).split("\n").includes("farspoke_agent_leader 1");
  });
  await copying.converges("last");
  const writers = (await plane.writes()).map(({ user }) => user);
  assert(writers.lastIndexOf("cut-off") < writers.indexOf("successor"));
  await answers(first, "/readyz", "503 APIServerError");
});

Deno.test("a leader that was frozen writes nothing when it wakes", async () => {
  await using first = await site.startAgent(STEADY, await as("frozen"));
  await using second = await site.startAgent(STEADY);
  const copying = await startCopying(site, "frozen");
  await copying.reaches("first");
  await site.ready(copying.fanout);
  // So that it is not frozen halfway through sending the Event that follows Ready.
  await forcePass(site, copying.fanout);
  process.kill(first.pid, "SIGSTOP");
  await leads(second);
  await copying.converges("meanwhile");
  const written = async () =>
    (await plane.writes({ user: "frozen" })).filter(({ resource }) => resource !== "leases");
  const before = await written();
  process.kill(first.pid, "SIGCONT");
  await first.until(() => first.logs.includes("standing by"));
  assert.deepEqual(await written(), before);
});

Deno.test("deleting the Lease does not make a second leader", async () => {
  await using first = await site.startAgent(STEADY);
  await using _second = await site.startAgent(STEADY, await as("patient"));
  await site.delete(LEASE);
  await renewals(site, 2);
  await leads(first);
  assert.deepEqual(await plane.writes({ user: "patient" }), []);
});

Deno.test("each class has a leader of its own", async () => {
  await using plain = await site.startAgent(ENDLESS);
  await using special = await site.startAgent([...ENDLESS, "--class=special"]);
  await leads(plain);
  await leads(special);
  await site.get({ ...LEASE, name: "farspoke-special" });
});

Deno.test("a leader whose CRDs are deleted is unready, does not bring them back, and resumes when they return", async () => {
  await using agent = await site.startAgent(BRIEF);
  for (const crd of crds()) await site.delete(crd);
  for (const crd of crds()) await site.gone(crd);
  await answers(agent, "/readyz", "503 CRDsMissing");
  await agent.until(async () => {
    const metrics = await probe(agent, "/metrics");
    assert.match(metrics, /^farspoke_agent_blocked\{reason="CRDsMissing"\} 1$/m);
    assert.match(metrics, /^farspoke_agent_leader 1$/m);
  });
  for (const crd of crds()) assert.equal(await site.find(crd), undefined);
  await site.apply(...crds());
  await answers(agent, "/readyz", "200 ok");
  await (await startCopying(site, "reinstalled")).converges("back");
});

Deno.test("an agent outlives its namespace, does not bring it back, and resumes when it returns", async () => {
  await using agent = await site.startAgent(BRIEF);
  const copying = await startCopying(site, "homeless");
  await copying.reaches("first");
  await site.ready(copying.fanout);
  await site.delete(namespace(LEASE.namespace));
  await site.gone(namespace(LEASE.namespace));
  await answers(agent, "/readyz", "503 NamespaceMissing");
  await site.get(copying.copy);
  await site.apply(namespace(LEASE.namespace));
  await copying.converges("back");
});
