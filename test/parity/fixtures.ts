/** Manifests and Bundle operations that the direct tests share. */
import assert from "node:assert/strict";
import { ANNOTATION } from "../../src/api/names.ts";
import { findCondition } from "../../src/api/status.ts";
import { waitUntil } from "../support/wait-until.ts";
import { bundle, forcePass, manifests, object } from "../support/objects.ts";
import type { LiveObject, Site } from "../support/site.ts";

// deno-lint-ignore no-explicit-any -- tests reach into objects of any kind
export type Fields = Record<string, any>;

export interface WorkloadOptions {
  /** @default "Deployment" */
  kind?: string;
  spec?: Fields;
  podSpec?: Fields;
  container?: Fields;
}

/** Creates the manifest of a workload in the namespace `default`, with one container named `main`. */
export function createWorkload(name: string, options: WorkloadOptions = {}): LiveObject {
  const { kind = "Deployment", spec, podSpec, container } = options;
  const containers = [{ name: "main", image: "example.com/app:1", ...container }];
  const template = { metadata: { labels: { app: name, tier: "web" } }, spec: { containers, ...podSpec } };
  return object("apps/v1", kind, `default/${name}`, {
    spec: { selector: { matchLabels: { app: name } }, template, ...spec },
  });
}

/** Creates the manifest of a Service in the namespace `default`. */
export function createService(name: string, spec: Fields = {}): LiveObject {
  return object("v1", "Service", `default/${name}`, {
    spec: { ports: [{ name: "http", port: 80 }], ...spec },
  });
}

export const getContainer = (workload: LiveObject): Fields => workload.spec.template.spec.containers[0];

/** Creates the manifest of a Bundle that skips health checks, since no controller makes a workload available. */
export function createBundle(name: string, objects: LiveObject[], spec: Fields = {}): LiveObject {
  const commonMetadata = { annotations: { [ANNOTATION.skipHealthCheck]: "true" } };
  return bundle(name, { resources: manifests(...objects), commonMetadata, ...spec });
}

const STALL_TIMEOUT_MS = 5000;

/** Waits until `owner` is `Applied` at its current generation. Fails early if it is stalled for `STALL_TIMEOUT_MS`. */
export async function waitUntilApplied(site: Site, owner: LiveObject): Promise<void> {
  let stallDeadline = Infinity;
  const ready = await waitUntil(async () => {
    const { metadata, status } = await site.get(owner);
    assert.equal(status?.observedGeneration, metadata.generation);
    if (findCondition(status, "Applied")?.status === "True") return undefined;
    const now = performance.now();
    stallDeadline = findCondition(status, "Stalled")
      ? Math.min(stallDeadline, now + STALL_TIMEOUT_MS)
      : Infinity;
    const condition = findCondition(status, "Ready");
    assert.ok(now > stallDeadline, `Bundle ${metadata.name} is not applied: ${condition?.message}`);
    return condition;
  });
  assert.ok(!ready, `Bundle ${owner.metadata.name} is stalled: ${ready?.reason}: ${ready?.message}`);
}

/** Creates or updates the Bundle `name`, and waits until it is applied. */
export async function deployBundle(
  site: Site,
  name: string,
  objects: LiveObject[],
  spec?: Fields,
): Promise<LiveObject> {
  const owner = createBundle(name, objects, spec);
  await site.apply(owner);
  await waitUntilApplied(site, owner);
  return owner;
}

/**
 * Updates the Bundle `name`, and asserts that two reconciliations neither apply it nor touch `survivor`.
 * @returns The messages in `status.failures`, one on each line.
 */
export async function assertRejected(
  site: Site,
  name: string,
  objects: LiveObject[],
  { survivor, spec }: { survivor: LiveObject; spec?: Fields },
): Promise<string> {
  const before = await site.get(survivor);
  const owner = createBundle(name, objects, spec);
  await site.apply(owner);
  await site.condition(owner, "Applied", { status: "False" });
  const { status } = await forcePass(site, owner);
  assert.equal(findCondition(status, "Applied")?.status, "False");
  const omitBookkeeping = ({ metadata, ...content }: LiveObject): Fields => {
    const { resourceVersion: _version, managedFields: _entries, ...otherMetadata } = metadata;
    return { ...content, metadata: otherMetadata };
  };
  assert.deepEqual(omitBookkeeping(await site.get(survivor)), omitBookkeeping(before));
  return (status.failures ?? []).map(({ message }: Fields) => message).join("\n");
}

/** Asserts that a reconciliation of `owner` with nothing changed leaves the `resourceVersion` of `target` alone. */
export async function assertIdempotent(site: Site, owner: LiveObject, target: LiveObject): Promise<void> {
  const { resourceVersion } = (await site.get(target)).metadata;
  const { status } = await forcePass(site, owner);
  assert.equal(findCondition(status, "Applied")?.status, "True");
  assert.equal((await site.get(target)).metadata.resourceVersion, resourceVersion);
}

/** Runs `kubectl patch` on `target`: a JSON patch if `patch` is an array, else a strategic merge patch. */
export async function patchWithKubectl(
  site: Site,
  { kind, metadata }: LiveObject,
  patch: unknown,
): Promise<void> {
  await site.plane.kubectl([
    "patch",
    `${kind}/${metadata.name}`,
    `--namespace=${metadata.namespace}`,
    `--type=${Array.isArray(patch) ? "json" : "strategic"}`,
    `--patch=${JSON.stringify(patch)}`,
  ]);
}

/** Creates a strategic merge patch that sets `fields` on the container `main`. */
export function createContainerPatch(fields: Fields): Fields {
  return { spec: { template: { spec: { containers: [{ name: "main", ...fields }] } } } };
}
