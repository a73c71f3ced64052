/** Restarts a workload when the Bundle changes a ConfigMap or Secret that it reads, by a digest in its pod template. */
import type { WorkloadConfig } from "../../api/ledger.ts";
import { ANNOTATION } from "../../api/names.ts";
import { groupKindOf, isRecord, SECRET } from "../../api/object.ts";
import { byText } from "../../api/sorting.ts";
import { hasCode, KindNotFoundError } from "../../kube/errors.ts";
import { keyOf } from "../../kube/watch.ts";
import { getPodTemplate, listConfigReferences } from "../../manifest/pod-spec.ts";
import { digest } from "../../util/digest.ts";
import { getPath } from "../../util/get-path.ts";
import { inPool } from "../../util/pool.ts";
import { editContent, parseBody } from "../content.ts";
import type { ApplyContext } from "../context.ts";
import { getObjectId, type ResolvedObject } from "../desired.ts";
import { getManifestFields } from "../managed-fields.ts";
import { getMode } from "../object/write.ts";

const RESTARTABLE_KINDS = new Set(["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps"]);

/** A desired ConfigMap or Secret that a workload reads. */
interface ConfigSource {
  object: ResolvedObject;
  /** Undefined for all keys. */
  keys?: string[];
}

export interface ConfigDigests {
  /** The desired objects, with the digest in each workload that has one. */
  objects: Map<string, ResolvedObject>;
  /** The ledger's `workloadConfigs`. It must be stored before a source is written, or a crash could lose a restart. */
  workloadConfigs?: Record<string, WorkloadConfig>;
}

/** Decides which workloads get a digest, and which digest. It writes nothing. */
export async function computeConfigDigests(
  desired: ReadonlyMap<string, ResolvedObject>,
  hooks: ResolvedObject[],
  context: ApplyContext,
): Promise<ConfigDigests> {
  const objects = new Map(desired);
  // A chart makes a ConfigMap a hook to share it with a migration. Each upgrade writes it like any other.
  const upgradeHooks = hooks.filter(({ content }) => content.hook!.events.includes("pre-upgrade"));
  const candidates = new Map([...upgradeHooks.map((hook) => [hook.id, hook] as const), ...desired]);
  const configs = new Map<string, WorkloadConfig>();
  const workloads = desired.values().filter(({ ref }) => RESTARTABLE_KINDS.has(groupKindOf(ref)));
  await inPool(workloads, async (workload) => {
    const sources = isOptedOut(workload)
      ? []
      : listConfigSources(workload, candidates, context).filter(({ object }) => !isOptedOut(object));
    const config = await computeWorkloadConfig(workload, sources, context);
    if (!config) return;
    configs.set(workload.id, config);
    const prerequisiteIds = sources.map(({ object }) => object.id);
    objects.set(workload.id, { ...addDigest(workload, config.digest), prerequisiteIds });
  });
  const entries = [...configs].sort(byText(([id]) => id));
  return { objects, workloadConfigs: entries.length > 0 ? Object.fromEntries(entries) : undefined };
}

/** Returns a keyed digest of the data that the pods of `workload` read from other desired objects. */
export function computeInputDigest(
  workload: ResolvedObject,
  desired: ReadonlyMap<string, ResolvedObject>,
  context: ApplyContext,
): string {
  return digest(JSON.stringify(digestSources(listConfigSources(workload, desired, context), context))).slice(
    0,
    16,
  );
}

function isOptedOut({ content }: ResolvedObject): boolean {
  return content.metadata.annotations?.[ANNOTATION.restartOnConfigChange] === "false";
}

function listConfigSources(
  workload: ResolvedObject,
  desired: ReadonlyMap<string, ResolvedObject>,
  context: ApplyContext,
): ConfigSource[] {
  const { namespace } = workload.ref;
  const references = Map.groupBy(
    listConfigReferences(getPodTemplate(parseBody(workload.content))),
    ({ kind, name }) => getObjectId({ apiVersion: "v1", kind }, keyOf({ namespace, name })),
  );
  return [...references].sort(byText(([id]) => id)).flatMap(([id, uses]) => {
    const object = desired.get(id);
    // With a mode, the Bundle does not change the object, whatever its manifest says.
    if (!object || getMode(object, context)) return [];
    return { object, keys: uses.every(({ keys }) => keys) ? uses.flatMap(({ keys }) => keys!) : undefined };
  });
}

function digestSources(sources: ConfigSource[], context: ApplyContext): Record<string, string> {
  return Object.fromEntries(sources.map((source) => [
    source.object.id,
    digestData(parseBody(source.object.content), source.keys, context),
  ]));
}

function digestData(object: unknown, keys: string[] | undefined, { ledger }: ApplyContext): string {
  const entries = ["data", "binaryData"].flatMap((field) => {
    // The server stores base64 without the line breaks that a manifest may have.
    const isBase64 = field === "binaryData" || getPath(object, "kind") === SECRET.kind;
    return Object.entries(getPath(object, field) ?? {}).filter(([key]) => !keys || keys.includes(key))
      .map((
        [key, value],
      ): [string, string] => [key, isBase64 ? String(value ?? "").replace(/\s/g, "") : value ?? ""]);
  });
  return digest(ledger.value.salt + JSON.stringify(entries.sort(byText(([key]) => key)))).slice(0, 16);
}

/** Returns undefined if there is nothing to record. */
async function computeWorkloadConfig(
  workload: ResolvedObject,
  sources: ConfigSource[],
  context: ApplyContext,
): Promise<WorkloadConfig | undefined> {
  const current = digestSources(sources, context);
  let previous = context.ledger.value.workloadConfigs?.[workload.id];
  if (!previous) {
    if (sources.length === 0 && !mayHaveDigest(workload, context)) return undefined;
    // It may be running already: applied by an earlier release, by another Bundle, or by another tool.
    const live = await context.client.get(workload.ref).catch(rethrowUnlessForbidden);
    const annotation = getPath(live, "spec", "template", "metadata", "annotations", ANNOTATION.configDigest);
    previous = { sources: live ? {} : current, digest: annotation as string | undefined };
  }
  let hasChanged = false;
  for (const source of sources) {
    const { id } = source.object;
    const before = previous.sources[id] ?? await digestLiveData(source, context);
    hasChanged ||= before !== current[id];
  }
  const config = { sources: current, digest: hasChanged ? digest(JSON.stringify(current)) : previous.digest };
  return sources.length > 0 || config.digest ? config : undefined;
}

/** Reports whether another Bundle, which also held its configuration, may have given the workload a digest. */
function mayHaveDigest(workload: ResolvedObject, { state }: ApplyContext): boolean {
  return !state.subscriptions.findOwned(workload) &&
    listConfigReferences(getPodTemplate(parseBody(workload.content))).length > 0;
}

/** Keys that others added are ignored, since applying the source leaves them. */
async function digestLiveData({ object, keys }: ConfigSource, context: ApplyContext): Promise<string> {
  const live = await context.client.get(object.ref).catch(rethrowUnlessForbidden);
  const body = parseBody(object.content);
  const removable = live ? getManifestFields(live.metadata) : {};
  const affectedKeys = ["data", "binaryData"].flatMap((field) => [
    ...Object.keys(body[field] ?? {}),
    ...Object.keys(removable[`f:${field}`] ?? {}).map((key) => key.slice(2)),
  ]);
  return digestData(live, affectedKeys.filter((key) => !keys || keys.includes(key)), context);
}

/** The write of the same object reports a missing right. */
function rethrowUnlessForbidden(error: unknown): undefined {
  if (!hasCode(error, 403) && !(error instanceof KindNotFoundError)) throw error;
  return undefined;
}

function addDigest(workload: ResolvedObject, value: string | undefined): ResolvedObject {
  if (value === undefined) return workload;
  const content = editContent(workload.content, "config", (body) => {
    const metadata = getPodTemplate(body)?.metadata;
    if (isRecord(metadata)) {
      metadata.annotations = { ...metadata.annotations as object, [ANNOTATION.configDigest]: value };
    }
  });
  return { ...workload, content: { ...content, digest: digest(`${content.digest} ${value}`) } };
}
