/** A desired object without its namespace: serialized and digested once, however many namespaces get it. */
import { Buffer } from "node:buffer";
import { ANNOTATION } from "../api/names.ts";
import { groupKindOf, isRecord, type KubeObject, type ObjectMeta, type ObjectType } from "../api/object.ts";
import { toApplyJson } from "../kube/apply-json.ts";
import type { BodyPiece } from "../kube/transport.ts";
import { located, ManifestError } from "../manifest/errors.ts";
import { parseExactly } from "../manifest/exact-json.ts";
import { type Hook, parseHook } from "../manifest/helm-annotations.ts";
import { JOB_GROUP_KIND } from "../manifest/job.ts";
import { digest } from "../util/digest.ts";
import { normalizeBody } from "./normalize.ts";
import { CRD_GROUP_KIND } from "./order.ts";
import { omitOwnershipKeys } from "./ownership.ts";

/** An object without `metadata`. */
export type ObjectBody = ObjectType & Record<string, unknown>;

export interface Content extends ObjectType {
  metadata: ObjectMeta;
  /** The JSON that follows the metadata, to the end of the object. */
  bodyJson: BodyPiece;
  /** Stored, salted, on the object. A change to its formula would rewrite every managed object. */
  digest: string;
  /** For a Job with a time to live: the digest without that field, as release 0.1.0 applied it. */
  digestWithoutTtl?: string;
  /** Objects of one shape differ only in values, so the server records the same fields as ours. */
  shape: string;
  /** An error about it may quote a secret. */
  sensitive: boolean;
  /** The source that it is a copy of. */
  copyOf?: string;
  /** For a CRD, the kind that it adds. */
  defines?: { groupKind: string; namespaced: boolean };
  hook?: Hook;
}

export interface ContentOptions extends Pick<Content, "copyOf"> {
  /** It was built from secret values. A Secret always is. */
  sensitive?: boolean;
  /** The owner is a Bundle, which runs hooks and records the results of Jobs. */
  isInBundle?: boolean;
}

/** Longer content is held as bytes, which each write can send without a copy. */
const MAX_TEXT_LENGTH = 16384;

const ALLOWED_VALUES: Record<string, string[]> = {
  [ANNOTATION.mode]: ["CreateOnly", "Release"],
  [ANNOTATION.deletionPolicy]: ["Delete", "Orphan"],
  [ANNOTATION.recreate]: ["true", "false"],
  [ANNOTATION.skipHealthCheck]: ["true", "false"],
  [ANNOTATION.restartOnConfigChange]: ["true", "false"],
};

/**
 * Converts the result of `prepareObject`.
 * @throws ManifestError for an invalid annotation.
 */
export function createContent(object: KubeObject, options: ContentOptions = {}): Content {
  const { sensitive = false, isInBundle = false, copyOf } = options;
  const { apiVersion, kind, metadata: { namespace: _, ...declared }, ...fields } = object;
  const source = `${kind}/${declared.name}`;
  const groupKind = groupKindOf(object);
  const annotations = omitOwnershipKeys(declared.annotations);
  for (const [key, allowed] of Object.entries(ALLOWED_VALUES)) {
    if (!(key in annotations) || allowed.includes(annotations[key]!)) continue;
    throw new ManifestError(`must be ${allowed.join(" or ")}`, {
      source,
      path: ["metadata", "annotations", key],
    });
  }
  // The cluster fills in an aggregated role's rules, whatever is declared.
  if (groupKind === "ClusterRole.rbac.authorization.k8s.io" && fields.aggregationRule) delete fields.rules;
  const jobSpec = groupKind === JOB_GROUP_KIND && isRecord(fields.spec) ? fields.spec : undefined;
  // A fan-out records no results, so a Job that its time to live deleted would run again.
  if (jobSpec) fields.spec = { ...jobSpec, ttlSecondsAfterFinished: undefined };

  const metadata = { ...declared, labels: omitOwnershipKeys(declared.labels), annotations };
  const body = { apiVersion, kind, ...fields };
  const json = serializeBody(body);
  const normalized = located((path) => ({ source, path }), () => normalizeBody(body, json));
  const content: Content = {
    apiVersion,
    kind,
    metadata,
    bodyJson: toBodyPiece(normalized === body ? json : serializeBody(normalized)),
    digest: digest(JSON.stringify([copyOf, metadata]) + json),
    shape: digest(`${apiVersion} ${kind} ${JSON.stringify([eraseValues(metadata), eraseValues(fields)])}`)
      .slice(0, 12),
    sensitive: sensitive || groupKind === "Secret",
    copyOf,
    defines: groupKind === CRD_GROUP_KIND ? getDefinedKind(fields.spec) : undefined,
    hook: isInBundle ? parseHook(object) : undefined,
  };
  const ttl = isInBundle ? jobSpec?.ttlSecondsAfterFinished ?? undefined : undefined;
  if (ttl === undefined) return content;
  return {
    ...editContent(content, "ttl", ({ spec }) => Object.assign(spec!, { ttlSecondsAfterFinished: ttl })),
    digest: digest(`${content.digest} ${JSON.stringify(ttl)}`),
    digestWithoutTtl: content.digest,
  };
}

/** Returns a new copy of the body. */
export function parseBody({ bodyJson }: Content): ObjectBody {
  return parseExactly(`{${Buffer.from(bodyJson).toString("utf8", 1)}`) as ObjectBody;
}

/**
 * Returns content whose body `edit` has changed in place. The digest stays the same.
 * @param variant Distinguishes the shape from that of `content`; empty if the result replaces it.
 */
export function editContent(content: Content, variant: string, edit: (body: ObjectBody) => void): Content {
  const body = parseBody(content);
  edit(body);
  const shape = variant ? `${content.shape}-${variant}` : content.shape;
  return { ...content, bodyJson: toBodyPiece(serializeBody(body)), shape };
}

function serializeBody(body: ObjectBody): string {
  return `,${toApplyJson(body).slice(1)}`;
}

function toBodyPiece(json: string): BodyPiece {
  return json.length > MAX_TEXT_LENGTH ? Buffer.from(json) : json;
}

/** Returns the keys alone. Lists stay complete, since their values can be their keys. */
function eraseValues(value: unknown): unknown {
  if (isRecord(value)) return Object.entries(value).map(([key, child]) => [key, eraseValues(child)]);
  return typeof value === "object" ? value : 0;
}

function getDefinedKind(spec: unknown): Content["defines"] {
  if (!isRecord(spec) || !isRecord(spec.names)) return undefined;
  return { groupKind: `${spec.names.kind}.${spec.group}`, namespaced: spec.scope !== "Cluster" };
}
