/**
 * The hub's HTTP API as one table. The server, the OpenAPI document and the client derive from it.
 *
 * A route's `input` is one flat object. Fields named in `path` go there; the rest go in the query string
 * for GET, and in a JSON body otherwise. Callers send `Authorization: Bearer TOKEN`.
 */
import * as v from "valibot";
import { cluster, clusterLabels } from "./cluster.ts";
import { duration } from "./duration.ts";
import { described, dnsLabel, dnsSubdomain, labelKey, text } from "./fields.ts";
import * as view from "./hub-api-views.ts";
import { placement, secretName } from "./placement.ts";

export const MAX_PAGE_SIZE = 1000;
const DEFAULT_PAGE_SIZE = 200;
export const MAX_SECRET_BYTES = 256 * 1024;
/** For `apply` and `importSync`. */
export const MAX_LARGE_BODY_BYTES = 64 * 1024 * 1024;
export const MAX_BODY_BYTES = 2 * 1024 * 1024;

export interface Route {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  /** The least role that may call it. */
  role: view.Role;
  summary: string;
  input: v.StrictObjectSchema<v.ObjectEntries, undefined>;
  output: v.GenericSchema;
  largeBody?: boolean;
}

const whole = v.pipe(v.number(), v.integer(), v.minValue(0));
const positive = v.pipe(v.number(), v.integer(), v.minValue(1));
const nothing = v.strictObject({});
const done = v.object({});

const paging = {
  limit: v.optional(v.pipe(positive, v.maxValue(MAX_PAGE_SIZE)), DEFAULT_PAGE_SIZE),
  after: v.optional(described(v.string(), "The `next` of the page before.")),
};

function page<S extends v.GenericSchema>(item: S): v.GenericSchema<Page<v.InferOutput<S>>> {
  return v.object({
    items: v.array(item),
    next: v.optional(described(v.string(), "Present when there are more.")),
    total: v.optional(described(v.number(), "How many match, on all pages. Not given for logs.")),
  });
}

export interface Page<T> {
  items: T[];
  next?: string;
  total?: number;
}

const selector = v.optional(
  described(v.pipe(v.string(), v.minLength(1)), "A label selector, such as region=eu,ring!=canary."),
);
const search = v.optional(described(text, "Part of a name, or of a label as key=value."));
const maxRemovals = v.optional(
  described(whole, "Refuse to remove a Placement from more clusters than this. Defaults to the hub's."),
);
const clusterName = { name: dnsSubdomain };
const placementName = { name: dnsLabel };

export const routes = {
  whoami: {
    method: "GET",
    path: "/api/v1/whoami",
    role: "viewer",
    summary: "The caller's name and role",
    input: nothing,
    output: view.caller,
  },
  getFleet: {
    method: "GET",
    path: "/api/v1/fleet",
    role: "viewer",
    summary: "Counts of clusters and Placements by state",
    input: nothing,
    output: view.fleetSummary,
  },
  apply: {
    method: "POST",
    path: "/api/v1/apply",
    role: "deployer",
    summary: "Create or change Clusters (admin only) and Placements, all or none",
    largeBody: true,
    input: v.strictObject({
      clusters: v.optional(v.array(cluster), []),
      placements: v.optional(v.array(placement), []),
      set: v.optional(described(dnsLabel, "The group that these belong to, for pruning."), "default"),
      prune: v.optional(described(v.boolean(), "Delete what was applied to this set and is absent now.")),
      dryRun: v.optional(described(v.boolean(), "Change nothing, skip the guard, and give differences.")),
      maxRemovals,
    }),
    output: view.changes,
  },

  listClusters: {
    method: "GET",
    path: "/api/v1/clusters",
    role: "viewer",
    summary: "Clusters, by name",
    input: v.strictObject({
      ...paging,
      selector,
      search,
      state: v.optional(view.clusterState),
      health: v.optional(view.clusterHealth),
    }),
    output: page(view.clusterSummary),
  },
  getCluster: {
    method: "GET",
    path: "/api/v1/clusters/:name",
    role: "viewer",
    summary: "One cluster with its Placements, resources and offline stretches",
    input: v.strictObject(clusterName),
    output: view.clusterDetail,
  },
  listScopes: {
    method: "GET",
    path: "/api/v1/scopes",
    role: "deployer",
    summary: "What templates would see on each cluster",
    input: v.strictObject({ ...paging, selector, cluster: v.optional(dnsSubdomain) }),
    output: page(view.scopeView),
  },
  listSentSecrets: {
    method: "GET",
    path: "/api/v1/clusters/:name/secrets",
    role: "viewer",
    summary: "The name of every Secret that a cluster was ever sent",
    input: v.strictObject({ ...clusterName, ...paging }),
    output: page(view.sentSecret),
  },
  labelCluster: {
    method: "POST",
    path: "/api/v1/clusters/:name/labels",
    role: "admin",
    summary: "Set and remove a cluster's labels",
    input: v.strictObject({
      ...clusterName,
      set: v.optional(clusterLabels, {}),
      remove: v.optional(v.array(labelKey), []),
      maxRemovals,
    }),
    output: view.changes,
  },
  revokeCluster: {
    method: "POST",
    path: "/api/v1/clusters/:name/revoke",
    role: "admin",
    summary: "Revoke a cluster's key and drop its socket; the record stays",
    input: v.strictObject(clusterName),
    output: done,
  },
  deleteCluster: {
    method: "DELETE",
    path: "/api/v1/clusters/:name",
    role: "admin",
    summary: "Forget a cluster and its key; what runs on it stays",
    input: v.strictObject(clusterName),
    output: view.changes,
  },

  listPlacements: {
    method: "GET",
    path: "/api/v1/placements",
    role: "viewer",
    summary: "Placements with their rollouts, by name",
    input: v.strictObject({ ...paging, selector, search, cluster: v.optional(dnsSubdomain) }),
    output: page(view.placementSummary),
  },
  getPlacement: {
    method: "GET",
    path: "/api/v1/placements/:name",
    role: "viewer",
    summary: "One Placement with its rollout by stage",
    input: v.strictObject(placementName),
    output: view.placementDetail,
  },
  listTargets: {
    method: "GET",
    path: "/api/v1/placements/:name/clusters",
    role: "viewer",
    summary: "How a Placement stands on each of its clusters",
    input: v.strictObject({
      ...placementName,
      ...paging,
      state: v.optional(view.targetState),
      stage: v.optional(positive),
    }),
    output: page(view.targetView),
  },
  listRevisions: {
    method: "GET",
    path: "/api/v1/placements/:name/revisions",
    role: "viewer",
    summary: "A Placement's kept revisions, oldest first",
    input: v.strictObject(placementName),
    output: page(view.revisionView),
  },
  deletePlacement: {
    method: "DELETE",
    path: "/api/v1/placements/:name",
    role: "deployer",
    summary: "Remove a Placement from its clusters, through its stages",
    input: v.strictObject({ ...placementName, maxRemovals }),
    output: view.changes,
  },
  pauseRollout: {
    method: "POST",
    path: "/api/v1/placements/:name/pause",
    role: "deployer",
    summary: "Give the newest revision to no more clusters",
    input: v.strictObject(placementName),
    output: view.placementSummary,
  },
  resumeRollout: {
    method: "POST",
    path: "/api/v1/placements/:name/resume",
    role: "deployer",
    summary: "Go on after a pause, excusing the clusters that have failed so far",
    input: v.strictObject(placementName),
    output: view.placementSummary,
  },
  promoteRollout: {
    method: "POST",
    path: "/api/v1/placements/:name/promote",
    role: "deployer",
    summary: "Start the manual stage that the rollout waits at",
    input: v.strictObject({
      ...placementName,
      force: v.optional(described(v.boolean(), "End the current stage, whatever it waits for.")),
    }),
    output: view.placementSummary,
  },
  undoRollout: {
    method: "POST",
    path: "/api/v1/placements/:name/undo",
    role: "deployer",
    summary: "Roll out an earlier revision again, without soaks",
    input: v.strictObject({ ...placementName, toRevision: v.optional(positive), maxRemovals }),
    output: view.placementSummary,
  },

  listEvents: {
    method: "GET",
    path: "/api/v1/events",
    role: "viewer",
    summary: "Agents' journal entries and the hub's notes on clusters, newest first",
    input: v.strictObject({
      ...paging,
      cluster: v.optional(dnsSubdomain),
      type: v.optional(v.picklist(["Normal", "Warning"])),
    }),
    output: page(view.eventView),
  },
  listAudit: {
    method: "GET",
    path: "/api/v1/audit",
    role: "viewer",
    summary: "Every change and who made it, newest first",
    input: v.strictObject({ ...paging, cluster: v.optional(dnsSubdomain), placement: v.optional(dnsLabel) }),
    output: page(view.auditView),
  },

  listSecrets: {
    method: "GET",
    path: "/api/v1/secrets",
    role: "deployer",
    summary: "The names of the secrets that are set",
    input: v.strictObject({ ...paging, cluster: v.optional(dnsSubdomain) }),
    output: page(view.secretView),
  },
  setSecret: {
    method: "PUT",
    path: "/api/v1/secrets/:name",
    role: "admin",
    summary: "Set a write-only secret for the fleet, or for one cluster",
    input: v.strictObject({
      name: secretName,
      cluster: v.optional(dnsSubdomain),
      value: v.pipe(v.string(), v.minLength(1, "must not be empty"), v.maxLength(MAX_SECRET_BYTES)),
    }),
    output: view.changes,
  },
  deleteSecret: {
    method: "DELETE",
    path: "/api/v1/secrets/:name",
    role: "admin",
    summary: "Delete a secret; clusters keep what they were sent",
    input: v.strictObject({ name: secretName, cluster: v.optional(dnsSubdomain) }),
    output: view.changes,
  },

  listTokens: {
    method: "GET",
    path: "/api/v1/tokens",
    role: "admin",
    summary: "Join tokens and API tokens",
    input: v.strictObject(paging),
    output: page(view.tokenView),
  },
  createJoinToken: {
    method: "POST",
    path: "/api/v1/tokens/join",
    role: "admin",
    summary: "Make a token that enrols agents",
    input: v.strictObject({
      name: v.optional(text),
      ttl: v.optional(duration, "24h"),
      uses: v.optional(positive, 1),
      labels: v.optional(clusterLabels, {}),
      cluster: v.optional(described(dnsSubdomain, "The only name that it may enrol.")),
      replace: v.optional(described(v.boolean(), "It may replace that cluster's enrolled key.")),
    }),
    output: v.object({ id: v.string(), token: v.string() }),
  },
  createApiToken: {
    method: "POST",
    path: "/api/v1/tokens/api",
    role: "admin",
    summary: "Make a token for this API",
    input: v.strictObject({
      name: v.optional(described(text, "Who the audit record names.")),
      role: view.role,
      ttl: v.optional(described(duration, "Without it, the token lasts until revoked.")),
      placements: v.optional(
        described(v.pipe(v.array(text), v.minLength(1)), "A deployer's name globs. Defaults to all."),
      ),
    }),
    output: v.object({ id: v.string(), token: v.string() }),
  },
  revokeToken: {
    method: "DELETE",
    path: "/api/v1/tokens/:id",
    role: "admin",
    summary: "Revoke a token",
    input: v.strictObject({ id: text }),
    output: done,
  },

  exportSync: {
    method: "POST",
    path: "/api/v1/clusters/:name/sync",
    role: "admin",
    summary: "A sealed file with everything that the cluster lacks",
    input: v.strictObject(clusterName),
    output: v.object({ fileName: v.string(), content: described(v.string(), "Base64.") }),
  },
  importSync: {
    method: "POST",
    path: "/api/v1/sync",
    role: "admin",
    summary: "Take in one file that an agent wrote",
    largeBody: true,
    input: v.strictObject({ content: described(v.string(), "Base64.") }),
    output: v.object({
      cluster: v.string(),
      outcome: v.picklist(["Enrolled", "Imported", "AlreadySeen"]),
      events: described(v.number(), "How many journal entries were new."),
    }),
  },

  getRestore: {
    method: "GET",
    path: "/api/v1/restore",
    role: "admin",
    summary: "What differs between a restored hub and its clusters",
    input: nothing,
    output: view.restoreStatus,
  },
  confirmRestore: {
    method: "POST",
    path: "/api/v1/restore/confirm",
    role: "admin",
    summary: "Let a restored hub deliver again",
    input: nothing,
    output: view.restoreStatus,
  },
} as const satisfies Record<string, Route>;

export type RouteName = keyof typeof routes;
/** What a client passes. */
export type RouteInput<N extends RouteName> = v.InferInput<typeof routes[N]["input"]>;
/** The same, with defaults filled in. */
export type RouteRequest<N extends RouteName> = v.InferOutput<typeof routes[N]["input"]>;
export type RouteOutput<N extends RouteName> = v.InferOutput<typeof routes[N]["output"]>;

/** `admin.json`, and any other file given as `--hub-config`. */
export const hubConfig = v.strictObject({
  version: v.optional(v.literal(1, "is from a newer Farspoke"), 1),
  url: v.pipe(v.string(), v.url()),
  token: v.string(),
  ca: v.optional(described(v.string(), "PEM certificates to trust in place of the system's.")),
});

export type HubConfig = v.InferOutput<typeof hubConfig>;
