/** The clusters that `render` renders for. */
import { type Cluster, cluster } from "../../api/cluster.ts";
import { anyMap } from "../../api/fields.ts";
import { isRecord } from "../../api/object.ts";
import type { ClusterScope } from "../../api/scope.ts";
import { validate } from "../../manifest/validate.ts";
import { readOneDocument } from "../frame/document.ts";
import { CliError } from "../frame/errors.ts";
import type { HubClient } from "./client.ts";

export interface RenderScope {
  cluster: ClusterScope;
  /** A stand-in has no labels of its own, so every Placement is rendered for it. */
  standIn?: boolean;
  /** The secrets that are set for it, where that is known. */
  secrets?: string[];
}

function scopeOf({ metadata: { name, labels = {} }, spec }: Cluster): RenderScope {
  return { cluster: { name, labels, values: spec?.values ?? {} } };
}

export async function scopeFromValues(path: string | undefined): Promise<RenderScope> {
  const document = path === undefined ? undefined : await readOneDocument(path);
  if (
    document && isRecord(document.value) && document.value.kind === "Cluster" &&
    "apiVersion" in document.value
  ) {
    return { ...scopeOf(validate(cluster, document.value, document)), standIn: true };
  }
  const values = document ? validate(anyMap, document.value, document) : {};
  return { cluster: { name: "example", labels: {}, values }, standIn: true };
}

/** All clusters, or the one named: those of the input if it has them, and else the hub's. */
export async function scopesOf(
  written: Cluster[],
  connect: () => Promise<HubClient>,
  name?: string,
): Promise<RenderScope[]> {
  const local = written.filter(({ metadata }) => name === undefined || metadata.name === name);
  if (local.length > 0) return local.map(scopeOf);
  const remote = await (await connect()).list("listScopes", { cluster: name });
  if (remote.length === 0) {
    throw new CliError(
      `Neither the input nor the hub has ${name === undefined ? "a cluster" : `the cluster ${name}`}`,
      'See "farspoke get clusters", or give --values.',
    );
  }
  return remote.map(({ secrets, ...cluster }) => ({ cluster, secrets }));
}
