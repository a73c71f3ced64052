import type { ClusterFanoutSpec, FanoutSpec, FanoutStatus } from "../../api/fanout.ts";
import { CLUSTER_FANOUT, FANOUT } from "../../api/kinds.ts";
import type { OwnerKind } from "../owner/owner-kind.ts";
import type { Resource } from "../runner/controller.ts";
import { FanoutReconciler } from "./reconciler.ts";

function readsSources({ spec }: Resource<FanoutSpec>): boolean {
  return spec.resources.some(({ copy }) => copy);
}

export const clusterFanouts: OwnerKind<ClusterFanoutSpec, FanoutStatus> = {
  kind: CLUSTER_FANOUT,
  groupsByNamespace: true,
  isTenants: () => false,
  readsSources,
  open: (context) => new FanoutReconciler(context),
};

export const fanouts: OwnerKind<FanoutSpec, FanoutStatus> = {
  kind: FANOUT,
  groupsByNamespace: true,
  isTenants: () => true,
  readsSources,
  open: (context) => new FanoutReconciler(context, context.environment.tenantLabel),
};
