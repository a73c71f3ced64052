/** The phase that checks whether a Bundle's objects have reached their specs. It writes only to unblock a StatefulSet. */
import { CRD_TYPE } from "../../api/crd.ts";
import type { Ledger } from "../../api/ledger.ts";
import { API_VERSION } from "../../api/names.ts";
import { describeRef, groupKindOf, groupOf, type KubeObject, type ObjectRef } from "../../api/object.ts";
import { byText } from "../../api/sorting.ts";
import {
  computeHealth,
  type CrdVersionSummary,
  type HealthContext,
  summarizeCrdVersion,
} from "../../health/mod.ts";
import { hasCode } from "../../kube/errors.ts";
import { keyOf } from "../../kube/watch.ts";
import { LimitError } from "../../manifest/errors.ts";
import { getPath } from "../../util/get-path.ts";
import { inPool } from "../../util/pool.ts";
import { ChangeSet, type UnhealthyObject } from "../change-set.ts";
import type { CustomHealthCheck, ReadContext } from "../context.ts";
import { getObjectId } from "../desired.ts";
import { classifyError } from "../failure.ts";
import type { KindWatches } from "../inventory/kind-watches.ts";
import { isBuiltIn } from "../order.ts";
import type { OwnerState } from "../owner-state.ts";
import { diagnoseObject } from "../workload/pods.ts";
import { redactMessage } from "../workload/redaction.ts";
import { deleteStuckPods } from "../workload/stuck-pods.ts";

/** A status lists no more unhealthy objects than this, so no more are diagnosed. */
const MAX_DIAGNOSIS_COUNT = 25;
const CRD_CACHE_LIFETIME_MS = 600_000;

/**
 * Checks `state.healthTargets` and the Bundle's own checks. An object is read again only if its version has changed.
 * @param jobRuns From the ledger. A recorded result stands, whether or not the Job still exists.
 */
export async function checkHealth(jobRuns: Ledger["jobRuns"], context: ReadContext): Promise<ChangeSet> {
  const { state, client, bundle } = context;
  const changeSet = new ChangeSet();
  let diagnosisCount = 0;

  async function checkObject(
    { ref, evaluate }: CustomHealthCheck,
    { isSensitive, isOwned }: { isSensitive: boolean; isOwned: boolean },
  ): Promise<UnhealthyObject | undefined> {
    const object = describeRef(ref);
    try {
      const live = await client.get(ref);
      if (!live) return { object, reason: "NotFound", message: "it does not exist", hasFailed: false };
      const health = evaluate(live, await readHealthContext(live, state.subscriptions.watches));
      if (health.state === "healthy") return undefined;
      if (isOwned && groupKindOf(ref) === "StatefulSet.apps") {
        for (const pod of await deleteStuckPods(live, client)) {
          changeSet.changes.push({ action: "Deleted", ref: pod });
        }
      }
      const isDiagnosed = diagnosisCount++ < MAX_DIAGNOSIS_COUNT;
      const diagnosis = isDiagnosed ? await diagnoseObject(live, isSensitive, context) : undefined;
      // A Pod's own verdict quotes its containers, which the diagnosis does with redaction.
      const summary = groupKindOf(ref) === "Pod"
        ? "it is not ready"
        : await redactMessage(health.message, context);
      const message = [summary, ...diagnosis?.details ?? []].join("; ");
      return {
        object,
        reason: diagnosis?.reason ?? health.reason,
        message,
        hasFailed: health.state === "failed",
      };
    } catch (error) {
      if (error instanceof LimitError) throw error;
      return { object, ...classifyError(error), hasFailed: false };
    }
  }

  const customIds = new Set<string>();
  await inPool(bundle?.healthChecks ?? [], async (check) => {
    customIds.add(getObjectId(check.ref, keyOf(check.ref)));
    const unhealthy = await checkObject(check, { isSensitive: true, isOwned: false });
    if (unhealthy) changeSet.unhealthy.push(unhealthy);
  });

  const cache: OwnerState["healthCache"] = new Map();
  const targets = state.healthTargets.filter(({ id }) => !customIds.has(id)).sort(byText(({ id }) => id));
  await inPool(targets, async (target) => {
    const { id, ref, isSensitive, jobRunKey = "" } = target;
    const { result, message = "" } = jobRuns?.[jobRunKey] ?? {};
    if (result === "Failed") {
      changeSet.unhealthy.push({ object: describeRef(ref), reason: "JobFailed", message, hasFailed: true });
    }
    const version = state.subscriptions.findOwned(target)?.version;
    if (result || version === undefined) return;
    const cached = state.healthCache.get(id);
    const isCurrent = cached?.version === version && !(cached.unhealthy && bundle?.refreshesDiagnoses);
    const unhealthy = isCurrent
      ? cached.unhealthy
      : await checkObject({ ref, evaluate: computeHealth }, { isSensitive, isOwned: true });
    cache.set(id, { version, unhealthy });
    if (unhealthy) changeSet.unhealthy.push(unhealthy);
  });
  state.healthCache = cache;
  return changeSet;
}

/** Reads cluster-scoped objects as the agent, since a tenant may not. */
async function readHealthContext(object: KubeObject, watches: KindWatches): Promise<HealthContext> {
  if (!isBuiltIn(object) && object.apiVersion !== API_VERSION) {
    return { crdVersion: await getCrdVersion(object, watches) };
  }
  const isPendingClaim = groupKindOf(object) === "PersistentVolumeClaim" &&
    getPath(object, "status", "phase") === "Pending";
  const name = isPendingClaim && getPath(object, "spec", "storageClassName");
  if (!name) return {};
  const storageClass = await readIfAllowed(watches, {
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    name: String(name),
  });
  return { volumeBindingMode: storageClass?.volumeBindingMode as string | undefined };
}

function getCrdVersion(
  { apiVersion, kind }: KubeObject,
  watches: KindWatches,
): Promise<CrdVersionSummary | undefined> {
  const key = `${apiVersion} ${kind}`;
  const cached = watches.crdVersions.get(key);
  if (cached && cached.expiresAt > performance.now()) return cached.summary;
  const summary = watches.client.discovery.find({ apiVersion, kind }).then(async (resource) => {
    const crd = resource &&
      await readIfAllowed(watches, { ...CRD_TYPE, name: `${resource.plural}.${groupOf(apiVersion)}` });
    return crd && summarizeCrdVersion(crd, apiVersion);
  });
  watches.crdVersions.set(key, { expiresAt: performance.now() + CRD_CACHE_LIFETIME_MS, summary });
  summary.catch(() => watches.crdVersions.delete(key));
  return summary;
}

function readIfAllowed({ client }: KindWatches, ref: ObjectRef): Promise<KubeObject | undefined> {
  return client.get(ref).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    return undefined;
  });
}
