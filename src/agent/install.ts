/** The agent's namespace and CRDs. Nothing is written when they are current. */
import { isDeepStrictEqual } from "node:util";
import { type Logger, messageOf } from "../api/logger.ts";
import { EDGE_KINDS } from "../api/kinds.ts";
import { ANNOTATION } from "../api/names.ts";
import { type KubeObject, NAMESPACE, refOf } from "../api/object.ts";
import { ReconcileError } from "../apply/failure.ts";
import type { KubeClient } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { pause } from "../kube/wait.ts";
import { VERSION } from "../version.ts";

const MOST_CONFLICTS = 5;
const ESTABLISH_TRIES = 100;
const ESTABLISH_PAUSE_MS = 50;

interface Crd extends KubeObject {
  spec?: { versions: unknown };
}

export async function installNamespace(client: KubeClient, name: string): Promise<void> {
  const namespace = { ...NAMESPACE, metadata: { name } };
  try {
    const live = await client.get(refOf(namespace));
    if (live?.metadata.deletionTimestamp) {
      throw new ReconcileError("NamespaceMissing", `the namespace ${name} is terminating`);
    }
    if (live) return;
    await client.create(namespace);
    client.log.info("namespace created", { namespace: name });
  } catch (error) {
    // Without the right, it may well exist: the Lease will tell.
    if (!hasCode(error, 403, 409)) throw error;
  }
}

/** Resolves once every kind is served. */
export async function installCrds(client: KubeClient, log: Logger, signal: AbortSignal): Promise<void> {
  const { crds } = await import("../api/crd.ts");
  let refusal: unknown;
  await Promise.all(
    crds().map((crd) =>
      installCrd(client, crd, log).catch((error: unknown) => {
        if (!hasCode(error, 403)) throw error;
        refusal = error;
      })
    ),
  );
  for (let tries = 1;; tries++) {
    const missing = await missingKinds(client);
    if (missing.length === 0) break;
    if (refusal || tries === ESTABLISH_TRIES) {
      const advice = refusal
        ? `; apply \`farspoke manifests --crds\`, or grant the right: ${messageOf(refusal)}`
        : "";
      throw new ReconcileError("CRDsMissing", `the cluster does not serve ${missing.join(", ")}${advice}`);
    }
    await pause(ESTABLISH_PAUSE_MS, signal);
  }
  if (refusal) {
    log.warn("the CRDs may be out of date, and are used as they are", { error: messageOf(refusal) });
  }
}

/** Reports the kinds that the cluster does not serve, every `periodMs` until `signal` aborts. */
export async function followCrds(
  client: KubeClient,
  periodMs: number,
  report: (missing: string[]) => void,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    await pause(periodMs, signal);
    for (const { apiVersion } of EDGE_KINDS) client.discovery.forget(apiVersion);
    // An API server that does not answer is noticed by the Lease.
    const missing = await missingKinds(client).catch(() => undefined);
    if (missing && !signal.aborted) report(missing);
  }
}

async function missingKinds(client: KubeClient): Promise<string[]> {
  const served = await Promise.all(EDGE_KINDS.map((kind) => client.discovery.find(kind)));
  return EDGE_KINDS.filter((_, index) => !served[index]).map(({ kind }) => kind);
}

async function installCrd(client: KubeClient, crd: Crd, log: Logger, tries: number = 1): Promise<void> {
  const { name } = crd.metadata;
  const live = await client.get<Crd>(refOf(crd));
  if (live?.metadata.deletionTimestamp) {
    throw new ReconcileError("CRDsMissing", `the CRD ${name} is terminating`);
  }
  const installed = live?.metadata.annotations?.[ANNOTATION.version];
  if (installed && isLaterVersion(installed, VERSION)) {
    return log.warn("a CRD from a newer agent is left as it is", { name, installed, version: VERSION });
  }
  if (installed === VERSION && isDeepStrictEqual(live?.spec?.versions, asStored(crd.spec?.versions))) return;
  // The guard keeps this from overwriting what a newer agent wrote since the read; "1" means create only.
  const metadata = { ...crd.metadata, resourceVersion: live?.metadata.resourceVersion ?? "1" };
  try {
    await client.apply({ ...crd, metadata }, { force: true, metadataOnly: true });
    log.info(live ? "CRD upgraded" : "CRD installed", { name });
  } catch (error) {
    if (!hasCode(error, 409) || tries === MOST_CONFLICTS) throw error;
    await installCrd(client, crd, log, tries + 1);
  }
}

/** The server drops an empty `properties`. */
function asStored(value: unknown): unknown {
  const isEmpty = (inner: unknown): boolean => isDeepStrictEqual(inner, {});
  return JSON.parse(
    JSON.stringify(value),
    (key, inner) => key === "properties" && isEmpty(inner) ? undefined : inner,
  );
}

/** Orders versions such as `1.10.0` and `1.10.0-rc.2`; a release is later than its pre-releases. */
export function isLaterVersion(version: string, other: string): boolean {
  const sortable = (text: string): string =>
    `${text.replace(/^v|\+.*$/g, "").replace(/\d+/g, (digits) => digits.padStart(16, "0"))}~`;
  return sortable(version) > sortable(other);
}
