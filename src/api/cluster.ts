/** The hub's record of one edge cluster. */
import * as v from "valibot";
import { duration } from "./duration.ts";
import { annotations, anyMap, described, dnsSubdomain, labels, text } from "./fields.ts";
import { API_VERSION } from "./names.ts";

const MAX_VALUES_BYTES = 256 * 1024;
export const MAX_LABELS = 64;

export const clusterLabels = v.pipe(
  labels,
  v.check((all) => Object.keys(all).length <= MAX_LABELS, `must be at most ${MAX_LABELS} labels`),
);

export const maintenanceWindow = v.strictObject({
  cron: described(text, 'When the window opens, as five cron fields such as "0 2 * * *".'),
  duration: described(duration, "How long it stays open."),
  timeZone: v.optional(described(text, "An IANA time zone such as Europe/Berlin. Defaults to UTC.")),
});

const clusterSpec = v.strictObject({
  values: v.optional(described(
    v.pipe(
      anyMap,
      v.check(
        (values) => JSON.stringify(values).length <= MAX_VALUES_BYTES,
        `must be at most ${MAX_VALUES_BYTES} bytes as JSON`,
      ),
    ),
    "Templates read these as cluster.values.",
  )),
  window: v.optional(described(maintenanceWindow, "The agent holds new deliveries until this opens.")),
  offlineAfter: v.optional(
    described(duration, "For a site that syncs by file: how long after its last file it counts as Offline."),
  ),
  suspend: v.optional(described(v.boolean(), "Nothing is delivered to the cluster while true.")),
  revoked: v.optional(
    described(v.boolean(), "Revokes the enrolled key for good, and refuses enrolment while true."),
  ),
});

export const cluster = v.strictObject({
  apiVersion: v.literal(API_VERSION),
  kind: v.literal("Cluster"),
  metadata: v.strictObject({
    name: dnsSubdomain,
    labels: v.optional(described(clusterLabels, "Placements select clusters by these.")),
    annotations: v.optional(annotations),
  }),
  spec: v.optional(clusterSpec),
});

export type Cluster = v.InferOutput<typeof cluster>;
export type MaintenanceWindow = v.InferOutput<typeof maintenanceWindow>;
