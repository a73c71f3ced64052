/** Reads the sources of a `copy`, and makes of each what may be copied. */
import type { Copy } from "../../api/fanout.ts";
import { GROUP } from "../../api/names.ts";
import { describeRef, groupKindOf, type KubeObject, type Labels, refOf } from "../../api/object.ts";
import { ReconcileError } from "../../apply/failure.ts";
import { findProvenOwner, parseStamp } from "../../apply/ownership.ts";
import { dropJobIdentity } from "../../manifest/job.ts";
import { matchesGlob } from "../../util/glob.ts";
import type { Reader } from "../runner/inputs.ts";

/** Throws a `ReconcileError` when the copies that should exist cannot be told. */
export async function readSources(copy: Copy, namespace: string, reader: Reader): Promise<KubeObject[]> {
  const { apiVersion, kind, name, selector } = copy;
  if (name === undefined) {
    return (await reader.list({ apiVersion, kind, namespace, selector })).filter((found) =>
      !originalOf(found)
    );
  }
  const source = await reader.get({ apiVersion, kind, namespace, name });
  if (!source && !copy.optional) {
    throw new ReconcileError("SourceNotFound", "it does not exist; its copies stay");
  }
  const original = source && originalOf(source);
  if (original) throw new ReconcileError("SourceRefused", `it is itself a copy: name ${original}`);
  return source ? [source] : [];
}

/** Unset unless the object is a copy. */
function originalOf(object: KubeObject): string | undefined {
  return findProvenOwner(refOf(object), object.metadata) && parseStamp(object.metadata)!.copyOf;
}

export function copyOf(
  source: KubeObject,
  { as, keys, keepLabels = [], keepAnnotations = [] }: Copy,
): KubeObject {
  const { name, labels, annotations } = source.metadata;
  if (groupKindOf(source) === "Secret" && source.type === "kubernetes.io/service-account-token") {
    throw new ReconcileError("SourceRefused", `${describeRef(refOf(source))} is a service account's token`);
  }
  // Farspoke's own annotations are about the source alone.
  const kept = Object.entries(pick(annotations, keepAnnotations)).filter(([key]) =>
    !key.startsWith(`${GROUP}/`)
  );
  const metadata = {
    name: as ?? name,
    labels: pick(labels, keepLabels),
    annotations: Object.fromEntries(kept),
  };
  const copy = { ...source, ...(keys && onlyKeys(source, keys)), metadata };
  WITHOUT_ALLOCATIONS[groupKindOf(source)]?.(copy);
  return copy;
}

function onlyKeys(source: KubeObject, globs: string[]): Record<string, Labels> {
  const maps = ["data", "binaryData"].filter((field) => source[field]).map((field) =>
    [field, pick(source[field] as Labels, globs)] as const
  );
  const found = maps.flatMap(([, map]) => Object.keys(map));
  const missing = found.length === 0
    ? globs[0]
    : globs.find((glob) => !glob.includes("*") && !found.includes(glob));
  if (missing) {
    throw new ReconcileError("SourceKeyNotFound", `${describeRef(refOf(source))} has no key ${missing}`);
  }
  return Object.fromEntries(maps);
}

function pick(entries: Labels | undefined, globs: string[]): Labels {
  return Object.fromEntries(
    Object.entries(entries ?? {}).filter(([key]) => globs.some((glob) => matchesGlob(glob, key))),
  );
}

/** Removes what the cluster gave the source, and cannot give twice. */
const WITHOUT_ALLOCATIONS: Record<string, (copy: KubeObject) => void> = {
  Service(copy): void {
    const { clusterIP, clusterIPs: _ips, healthCheckNodePort: _port, ports, ...spec } = copy.spec as Record<
      string,
      unknown
    >;
    copy.spec = {
      ...spec,
      clusterIP: clusterIP === "None" ? clusterIP : undefined,
      ports: (ports as object[] | undefined)?.map((port) => ({ ...port, nodePort: undefined })),
    };
  },
  PersistentVolumeClaim(copy): void {
    copy.spec = { ...copy.spec as object, volumeName: undefined };
  },
  "Job.batch": dropJobIdentity,
  ServiceAccount(copy): void {
    delete copy.secrets;
  },
};
