import assert from "node:assert/strict";
import { type AgentProcess, namespace, type Site } from "../support/site.ts";

type Probed = Pick<AgentProcess, "url" | "until">;

export const LEASE = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  namespace: "farspoke-system",
  name: "farspoke",
};

/** A ConfigMap that a ClusterFanout copies into one namespace, all named `name`. */
export async function startCopying(site: Site, name: string) {
  const configMap = { apiVersion: "v1", kind: "ConfigMap", name };
  const source = (value: string) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "default", name },
    data: { value },
  });
  const fanout = {
    apiVersion: "farspoke.io/v1alpha1",
    kind: "ClusterFanout",
    metadata: { name },
    spec: {
      namespaceSelectors: [{ matchLabels: { test: name } }],
      resources: [{ copy: { ...configMap, namespace: "default" } }],
    },
  };
  await site.apply(namespace(name, { test: name }), source("first"), fanout);
  const copy = { ...configMap, namespace: name };
  const edit = (value: string) => site.apply(source(value));
  const reaches = (value: string) =>
    site.agent.until(async () => assert.equal((await site.get(copy)).data.value, value));
  return {
    fanout,
    copy,
    edit,
    reaches,
    converges: (value: string) => edit(value).then(() => reaches(value)),
  };
}

export async function probe(agent: Probed, path: string) {
  const response = await fetch(agent.url + path);
  return `${response.status} ${(await response.text()).trim()}`;
}

export function answers(agent: Probed, path: string, expected: string) {
  return agent.until(async () => assert.equal(await probe(agent, path), expected));
}

export function exposes(agent: Probed, sample: string) {
  return agent.until(async () => {
    const metrics = await probe(agent, "/metrics");
    assert(metrics.split("\n").includes(sample), `no ${sample} in:\n${metrics}`);
  });
}

/** Resolves after the leader has renewed its Lease `times` more times. */
export async function renewals(site: Site, times: number) {
  const count = async () =>
    (await site.plane.writes({ resource: "leases", name: LEASE.name, code: 200 })).length;
  const before = await count();
  await site.agent.until(async () => await count() >= before + times);
}
