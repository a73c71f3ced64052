/** The ClusterRoles, for `farspoke manifests` and, through `npm run generate`, for the Helm chart. */
import { EDGE_KINDS } from "../api/kinds.ts";
import { GROUP } from "../api/names.ts";

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
}

export interface Roles {
  agent: PolicyRule[];
  tenant: PolicyRule[];
}

export const ROLES: Roles = {
  // A Bundle may hold any kind, roles included, and the agent impersonates tenants.
  agent: [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }],
  // For `edit` and `admin`, who may already impersonate the ServiceAccounts that these kinds run as.
  tenant: [{
    apiGroups: [GROUP],
    resources: EDGE_KINDS.filter(({ namespaced }) => namespaced).map(({ plural }) => plural),
    verbs: ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"],
  }],
};
