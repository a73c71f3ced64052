/** What each route of the API does. The caller's role has been checked, and the input parsed. */
import type { Caller, Change, PlacementSummary } from "../../api/hub-api-views.ts";
import type { RouteName, RouteOutput, RouteRequest } from "../../api/hub-api.ts";
import type { KeyRing } from "../../link/keys.ts";
import { encodeJoinToken } from "../../link/token.ts";
import { exportFile, importFile } from "../gateway/files.ts";
import type { PeerContext } from "../gateway/peer.ts";
import { apply } from "../operations/apply.ts";
import {
  clusterNamed,
  describeLabels,
  forgetCluster,
  revokeKey,
  saveCluster,
  without,
} from "../operations/clusters.ts";
import { changeOf, conclude } from "../operations/conclude.ts";
import { hasRole, requirePlacement } from "../operations/permissions.ts";
import { placementNamed, removePlacement } from "../operations/placements.ts";
import { pause, promote, resume, undo } from "../operations/rollouts.ts";
import { storeSecret } from "../operations/secrets.ts";
import { addApiToken, addJoinToken, revokeToken } from "../operations/tokens.ts";
import { Refusal } from "../refusal.ts";
import { hubOf, type PlacementRecord, settingsOf, updateHub } from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";
import { clusterDetail, listClusters, listScopes } from "../views/clusters.ts";
import { listSecrets, listTokens } from "../views/credentials.ts";
import { fleetSummary, restoreStatus } from "../views/fleet.ts";
import { listAudit, listEvents, listSentSecrets } from "../views/logs.ts";
import {
  listPlacements,
  listRevisions,
  listTargets,
  placementDetail,
  placementSummary,
} from "../views/placements.ts";
import { reusingWhenCostly } from "../views/reuse.ts";

export interface ApiContext extends PeerContext {
  keys: KeyRing;
  /** What join tokens carry. */
  url: string;
  ca?: string;
  maxRemovals: number;
}

export type Handlers = {
  [N in RouteName]: (request: RouteRequest<N>, caller: Caller) => RouteOutput<N> | Promise<RouteOutput<N>>;
};

export function createHandlers(context: ApiContext): Handlers {
  const { store } = context;
  const { state } = store;

  /** `operate` gives the detail for the audit record. */
  function changePlacement(
    { name, maxRemovals = context.maxRemovals }: { name: string; maxRemovals?: number },
    caller: Caller,
    action: string,
    operate: (transaction: Transaction, placement: PlacementRecord) => string,
  ): Promise<Change[]> {
    requirePlacement(caller, name);
    return store.write((transaction) => {
      const detail = operate(transaction, placementNamed(transaction.state, name));
      transaction.audit(caller.name, action, `Placement/${name}`, detail);
      const placements = new Map([[name, action === "delete" ? "deleted" as const : "configured" as const]]);
      return conclude(transaction, { actor: caller.name, cause: action, maxRemovals, placements });
    });
  }

  async function steer(...change: Parameters<typeof changePlacement>): Promise<PlacementSummary> {
    await changePlacement(...change);
    return placementSummary(state, state.placements.get(change[0].name)!);
  }

  function changeSecret(
    request: { name: string; cluster?: string; value?: string },
    { name: actor }: Caller,
  ): Promise<{ items: Change[] }> {
    const { name, cluster, value } = request;
    const verb = value === undefined ? "delete" : "set";
    return store.write((transaction) => {
      storeSecret(transaction, request);
      transaction.audit(actor, `${verb} secret`, cluster ? `Cluster/${cluster}` : `Secret/${name}`, name);
      const cause = `Secret ${name} ${value === undefined ? "deleted" : "set"}${
        cluster ? ` for ${cluster}` : ""
      }`;
      const reach = cluster ? { clusters: [cluster] } : { secret: name };
      return { items: conclude(transaction, { actor, cause, maxRemovals: context.maxRemovals, ...reach }) };
    });
  }

  return {
    whoami: (_, caller) => caller,
    getFleet: reusingWhenCostly(() => fleetSummary(state)),
    apply: async (request, caller) => ({
      items: await apply(
        store,
        { ...request, maxRemovals: request.maxRemovals ?? context.maxRemovals },
        caller,
      ),
    }),

    listClusters: (query) => listClusters(state, query),
    getCluster: ({ name }, caller) => clusterDetail(store, name, { withValues: hasRole(caller, "deployer") }),
    listScopes: (query) => listScopes(store, query),
    listSentSecrets: (query) => listSentSecrets(store, query),
    labelCluster: ({ name, set, remove, maxRemovals = context.maxRemovals }, { name: actor }) =>
      store.write((transaction) => {
        const cluster = clusterNamed(transaction.state, name);
        const labels = { ...without(settingsOf(cluster).labels, remove), ...set };
        const changed = saveCluster(transaction, cluster, { labels });
        if (changed) transaction.audit(actor, "label", `Cluster/${name}`, describeLabels(set, remove));
        const placements = conclude(transaction, {
          actor,
          cause: `Labelled ${name}`,
          maxRemovals,
          clusters: [name],
        });
        return { items: [changeOf("Cluster", name, changed ? "configured" : "unchanged"), ...placements] };
      }),
    revokeCluster: ({ name }, caller) =>
      store.write((transaction) => {
        if (!clusterNamed(transaction.state, name).enrolment) {
          throw new Refusal(
            409,
            "NotEnrolled",
            `Cluster "${name}" has no key yet. Revoke its join token instead.`,
          );
        }
        revokeKey(transaction, name);
        transaction.audit(caller.name, "revoke", `Cluster/${name}`);
        return {};
      }),
    deleteCluster: ({ name }, caller) =>
      store.write((transaction) => {
        forgetCluster(transaction, name);
        transaction.audit(caller.name, "delete", `Cluster/${name}`);
        return { items: [changeOf("Cluster", name, "deleted")] };
      }),

    listPlacements: (query) => listPlacements(state, query),
    getPlacement: ({ name }, caller) => placementDetail(store, placementNamed(state, name), caller),
    listTargets: (query) => listTargets(state, placementNamed(state, query.name), query),
    listRevisions: ({ name }) => listRevisions(placementNamed(state, name)),
    deletePlacement: async (request, caller) => ({
      items: await changePlacement(request, caller, "delete", (transaction, { name }) => {
        removePlacement(transaction, name, caller.name);
        return "";
      }),
    }),
    pauseRollout: (request, caller) =>
      steer(request, caller, "pause", (transaction, placement) => pause(transaction, placement, caller.name)),
    resumeRollout: (request, caller) => steer(request, caller, "resume", resume),
    promoteRollout: (request, caller) =>
      steer(
        request,
        caller,
        "promote",
        (transaction, placement) => promote(transaction, placement, !!request.force),
      ),
    undoRollout: (request, caller) =>
      steer(
        request,
        caller,
        "undo",
        (transaction, placement) => undo(transaction, placement, request.toRevision, caller.name),
      ),

    listEvents: (query) => listEvents(store, query),
    listAudit: (query) => listAudit(store, query),

    listSecrets: (query) => listSecrets(state, query),
    setSecret: changeSecret,
    deleteSecret: changeSecret,

    listTokens: (query) => listTokens(state, query),
    createJoinToken: async (request, caller) => {
      const { id, secret } = await store.write((transaction) =>
        addJoinToken(transaction, request, caller.name)
      );
      return {
        id,
        token: encodeJoinToken({ url: context.url, hub: context.keys.public, secret, ca: context.ca }),
      };
    },
    createApiToken: async (request, caller) => {
      const { id, secret } = await store.write((transaction) =>
        addApiToken(transaction, request, caller.name)
      );
      return { id, token: secret };
    },
    revokeToken: async ({ id }, caller) => {
      await store.write((transaction) => revokeToken(transaction, id, caller.name));
      return {};
    },

    exportSync: ({ name }, caller) => exportFile(context, name, caller.name),
    importSync: ({ content }, caller) => importFile(context, Buffer.from(content, "base64"), caller.name),

    getRestore: () => restoreStatus(store),
    confirmRestore: async (_, caller) => {
      const status = restoreStatus(store);
      await store.write((transaction) => {
        if (!hubOf(transaction.state).restore) {
          throw new Refusal(409, "NoRestore", "No restore waits to be confirmed");
        }
        updateHub(transaction.state, { restore: undefined });
        transaction.audit(caller.name, "confirm restore", "Hub", `${status.differences.length} differences`);
      });
      return { ...status, pending: false };
    },
  };
}
