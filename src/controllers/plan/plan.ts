/** `plan`: the controllers' own passes, with writes that the server checks and does not store. */
import * as v from "valibot";
import type { CAInjectionSpec } from "../../api/ca-injection.ts";
import { CA_INJECTION, EDGE_KINDS, type EdgeKind } from "../../api/kinds.ts";
import { CONFIG_MAP, describeRef, groupKindOf, type KubeObject, NAMESPACE, refOf } from "../../api/object.ts";
import type { OwnerSpec, OwnerStatus } from "../../api/owner.ts";
import { byText } from "../../api/sorting.ts";
import type { Action } from "../../apply/change-set.ts";
import type { Failure } from "../../apply/failure.ts";
import type { KubeClient } from "../../kube/client.ts";
import { located } from "../../manifest/errors.ts";
import { prepareObject } from "../../manifest/prepare.ts";
import { placeIn, type SourcedObject } from "../../manifest/read.ts";
import { selectorToString } from "../../manifest/selector.ts";
import { validate } from "../../manifest/validate.ts";
import { bundles } from "../bundle/kind.ts";
import { hooksOf, injectorsOf, TARGET_TYPES, wants } from "../ca-injection/targets.ts";
import { type EnvironmentOptions, openEnvironment } from "../environment.ts";
import { clusterFanouts, fanouts } from "../fanout/kinds.ts";
import { Applier } from "../owner/applier.ts";
import type { OwnerEnvironment, OwnerKind } from "../owner/owner-kind.ts";
import { outcomeOfError } from "../runner/conditions.ts";
import type { Resource } from "../runner/controller.ts";
import type { Reader } from "../runner/inputs.ts";
import { preferring } from "./preferring.ts";

const VERBS = {
  Created: "create",
  Updated: "change",
  Repaired: "change",
  Recreated: "recreate",
  Adopted: "adopt",
  Deleted: "prune",
  Released: "release",
  HookStarted: "run",
  HookSucceeded: "run",
} as const satisfies Record<Action, string>;

export interface Planned {
  resource: string;
  changes: { action: (typeof VERBS)[Action] | "inject"; object: string; hookEvent?: string }[];
  failures: Failure[];
}

export interface PlanOptions extends Omit<EnvironmentOptions, "signal" | "cleanupGraceMs"> {
  /** For objects in the files that name no namespace. */
  defaultNamespace: string;
}

/** Other objects among `files` stand in for their live versions where a resource reads them. Throws for a bad spec. */
export async function plan(files: SourcedObject[], options: PlanOptions): Promise<Planned[]> {
  const stop = new AbortController();
  const client = options.client.with({ signal: stop.signal, dryRun: true });
  const resources: Resource[] = [];
  const others: KubeObject[] = [];
  for (const file of files) {
    const kind = EDGE_KINDS.find((candidate) => groupKindOf(candidate) === groupKindOf(file.object));
    const object = located((path) => placeIn(file, path), () => prepareObject(file.object));
    if (kind?.namespaced ?? true) object.metadata.namespace ??= options.defaultNamespace;
    if (kind) resources.push({ ...object, spec: specOf(kind, file) });
    else others.push(object);
  }
  try {
    // Fails at once, and with its cause, where a watch would keep trying.
    await client.list({ ...CONFIG_MAP, namespace: options.namespace, metadataOnly: true });
    const opened = openEnvironment({ ...options, client, signal: stop.signal, cleanupGraceMs: 0 }, () => {});
    const environment = { ...opened, amendReader: (reader: Reader): Reader => preferring(others, reader) };
    for (const { metadata } of others.filter((object) => groupKindOf(object) === NAMESPACE.kind)) {
      const live = await client.get({ ...NAMESPACE, name: metadata.name }, { metadataOnly: true });
      environment.clusters.local.namespaces.assumed.set(metadata.name, {
        name: metadata.name,
        labels: {
          ...live?.metadata.labels,
          ...metadata.labels,
          "kubernetes.io/metadata.name": metadata.name,
        },
        annotations: { ...live?.metadata.annotations, ...metadata.annotations },
      });
    }
    await environment.ledgers.listed;
    const planned: Planned[] = [];
    for (const resource of resources) {
      planned.push(
        resource.kind === CA_INJECTION.kind
          ? await planInjection(resource as Resource<CAInjectionSpec>, client, others)
          : await planOwner(resource, environment, client, stop.signal),
      );
    }
    return planned;
  } finally {
    stop.abort();
  }
}

function specOf({ spec }: EdgeKind, file: SourcedObject): unknown {
  return validate(v.object({ spec: v.optional(spec, {}) }), file.object, file).spec;
}

async function planOwner(
  resource: Resource,
  environment: OwnerEnvironment,
  client: KubeClient,
  signal: AbortSignal,
): Promise<Planned> {
  const planned: Planned = { resource: describeRef(refOf(resource)), changes: [], failures: [] };

  const kinds = [bundles, clusterFanouts, fanouts] as OwnerKind<OwnerSpec, OwnerStatus>[];
  const kind = kinds.find(({ kind }) => kind.kind === resource.kind);
  const owner = resource as Resource<OwnerSpec, OwnerStatus>;
  if (!kind || owner.spec.suspend) return planned;

  const applier = new Applier(kind, {
    ref: refOf(resource),
    environment,
    wake: () => {},
    onChanges: (changes) =>
      planned.changes = changes.map(({ action, ref, hookEvent }) => ({
        action: VERBS[action],
        object: describeRef(ref),
        ...hookEvent && { hookEvent },
      })),
  });
  try {
    // Its status tells whether a release that ran no hooks has applied this content.
    const live = await client.get<Resource<OwnerSpec, OwnerStatus>>(refOf(owner)).catch(() => undefined);
    const { status } = await applier.apply({ ...owner, status: live?.status }, {
      client,
      deadline: signal,
      superseded: signal,
      full: true,
      due: false,
    });
    planned.failures = status?.failures ?? [];
  } catch (error) {
    const { reason, message } = outcomeOfError(error);
    planned.failures = [{ object: planned.resource, reason, message }];
  } finally {
    applier.close();
  }
  planned.changes.sort(byText(({ object }) => object));
  return planned;
}

async function planInjection(
  injection: Resource<CAInjectionSpec>,
  client: KubeClient,
  given: KubeObject[],
): Promise<Planned> {
  const { spec, metadata } = injection;
  const labelSelector = selectorToString(spec.targetSelector);
  const live = (await Promise.all(TARGET_TYPES.map((type) => client.list({ ...type, labelSelector }))))
    .flat();
  const nameOf = ({ kind, metadata: { name } }: KubeObject): string => describeRef({ kind, name });
  const injected = new Set(live.filter((target) => injectorsOf(target).includes(metadata.name)).map(nameOf));
  const targets = [...live, ...given].filter((target) =>
    hooksOf(target).some((hook) => wants(spec, target, hook))
  );
  const changes = [...new Set(targets.map(nameOf)).difference(injected)].map((object) => ({
    action: "inject" as const,
    object,
  }));
  return { resource: describeRef(refOf(injection)), changes, failures: [] };
}
