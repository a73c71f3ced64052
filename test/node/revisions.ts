/** Shorthands for tests that roll out revisions of a Bundle on a real node. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { createJob, type NodeSite } from "../support/node/mod.ts";
import { bundle, manifests, readyMessage } from "../support/objects.ts";
import type { LiveObject, Site } from "../support/site.ts";

/** Applies a Bundle of `objects` in the agent's namespace, and returns it without waiting. */
export async function applyBundle(site: Site, name: string, objects: LiveObject[], spec = {}) {
  const owner = bundle(name, { resources: manifests(...objects), ...spec });
  await site.apply(owner);
  return owner;
}

/** Applies a Bundle of `objects`, and waits until it is Ready. */
export async function deployBundle(site: Site, name: string, objects: LiveObject[], spec = {}) {
  return await site.ready(await applyBundle(site, name, objects, spec));
}

/** Waits until the message of the Ready condition matches `pattern`, and returns the owner. */
export function waitForMessage(site: Site, owner: LiveObject, pattern: RegExp): Promise<LiveObject> {
  return waitUntil(async () => {
    const live = await site.get(owner);
    assert.equal(live.status.observedGeneration, live.metadata.generation);
    assert.match(readyMessage(live), pattern);
    return live;
  });
}

/** Returns a container that prints `$GREETING` and then idles. It is never ready if that is `broken`. */
export function createGreeter(fields = {}) {
  return {
    command: ["sh", "-c", 'echo "$GREETING"; trap "exit 0" TERM; sleep 2147483647 & wait'],
    readinessProbe: { exec: { command: ["sh", "-c", 'test "$GREETING" != broken'] }, periodSeconds: 1 },
    ...fields,
  };
}

/** Returns the pods of the workload `name` that are not terminating. */
export async function listActivePods(site: NodeSite, name: string, namespace = "default") {
  return (await site.listPods(namespace, `app=${name}`)).filter(({ metadata }) =>
    !metadata.deletionTimestamp
  );
}

/** Returns what each active pod of the workload `name` has printed. */
export async function readOutputs(site: NodeSite, name: string): Promise<string[]> {
  return await Promise.all(
    (await listActivePods(site, name)).map(async (pod) => (await site.getPodLogs(pod)).trim()),
  );
}

/** Returns a Job in `default` that is a hook for `events`. */
export function createHook(name: string, events: string, script = "true", options = {}) {
  const { weight, policy, ...rest } = options;
  const annotations = {
    "helm.sh/hook": events,
    "helm.sh/hook-weight": weight,
    "helm.sh/hook-delete-policy": policy,
  };
  return createJob(`default/${name}`, script, { annotations, ...rest });
}

/** Returns the names of the Jobs and Deployments with this prefix, once for each successful create or update. */
export async function listStarts(site: Site, prefix: string): Promise<string[]> {
  return (await site.writes({ verb: "patch" }))
    .filter(({ resource, name, code }) =>
      ["jobs", "deployments"].includes(resource) && name?.startsWith(prefix) && code < 300
    )
    .map(({ name }) => name!);
}
