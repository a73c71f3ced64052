/** The kinds on an edge cluster. */
import type * as v from "valibot";
import { type BundleSpec, bundleSpec, bundleStatus } from "./bundle.ts";
import { type CAInjectionSpec, caInjectionSpec, caInjectionStatus } from "./ca-injection.ts";
import { type ClusterProviderSpec, clusterProviderSpec, clusterProviderStatus } from "./cluster-provider.ts";
import {
  type ClusterFanoutSpec,
  clusterFanoutSpec,
  type FanoutSpec,
  fanoutSpec,
  fanoutStatus,
} from "./fanout.ts";
import { API_VERSION } from "./names.ts";
import type { ObjectType } from "./object.ts";

export interface PrinterColumn {
  name: string;
  type: "string" | "integer" | "date";
  jsonPath: string;
}

export interface EdgeKind<Spec = unknown> extends ObjectType {
  plural: string;
  shortName: string;
  namespaced: boolean;
  description: string;
  spec: v.GenericSchema<unknown, Spec>;
  status: v.GenericSchema;
  columns: PrinterColumn[];
}

const countColumns: PrinterColumn[] = [
  { name: "Desired", type: "integer", jsonPath: ".status.summary.desired" },
  { name: "Applied", type: "integer", jsonPath: ".status.summary.applied" },
];

export const CLUSTER_FANOUT: EdgeKind<ClusterFanoutSpec> = {
  apiVersion: API_VERSION,
  kind: "ClusterFanout",
  plural: "clusterfanouts",
  shortName: "cfan",
  namespaced: false,
  description: "Keeps objects in every selected namespace.",
  spec: clusterFanoutSpec,
  status: fanoutStatus,
  columns: countColumns,
};

export const FANOUT: EdgeKind<FanoutSpec> = {
  apiVersion: API_VERSION,
  kind: "Fanout",
  plural: "fanouts",
  shortName: "fan",
  namespaced: true,
  description: "Keeps objects in the selected namespaces of one tenant, with that tenant's own rights.",
  spec: fanoutSpec,
  status: fanoutStatus,
  columns: countColumns,
};

export const BUNDLE: EdgeKind<BundleSpec> = {
  apiVersion: API_VERSION,
  kind: "Bundle",
  plural: "bundles",
  shortName: "fbun",
  namespaced: true,
  description: "Keeps a set of manifests applied, and reports their health.",
  spec: bundleSpec,
  status: bundleStatus,
  columns: countColumns,
};

export const CA_INJECTION: EdgeKind<CAInjectionSpec> = {
  apiVersion: API_VERSION,
  kind: "CAInjection",
  plural: "cainjections",
  shortName: "cainj",
  namespaced: false,
  description: "Keeps a CA bundle in webhook configurations, CRD conversion webhooks and APIServices.",
  spec: caInjectionSpec,
  status: caInjectionStatus,
  columns: countColumns,
};

export const CLUSTER_PROVIDER: EdgeKind<ClusterProviderSpec> = {
  apiVersion: API_VERSION,
  kind: "ClusterProvider",
  plural: "clusterproviders",
  shortName: "cprov",
  namespaced: false,
  description:
    "A cluster that Bundles and ClusterFanouts may apply to, by a kubeconfig that passes the policy.",
  spec: clusterProviderSpec,
  status: clusterProviderStatus,
  columns: [{
    name: "Reachable",
    type: "string",
    jsonPath: '.status.conditions[?(@.type=="Reachable")].status',
  }],
};

export const EDGE_KINDS: EdgeKind[] = [CLUSTER_FANOUT, FANOUT, BUNDLE, CA_INJECTION, CLUSTER_PROVIDER];
