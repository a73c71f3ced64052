/** Tokens and secrets, without their values. */
import type { SecretView, TokenView } from "../../api/hub-api-views.ts";
import type { Page, RouteRequest } from "../../api/hub-api.ts";
import { clusterNamed } from "../operations/clusters.ts";
import { tokenState } from "../operations/tokens.ts";
import { settingsOf, type State } from "../store/records.ts";
import { iso, pageOf, type Paging } from "./paging.ts";

export function listTokens(state: State, paging: Paging): Page<TokenView> {
  return pageOf(state.tokens.values(), paging, ({ createdAt, id }) => `${iso(createdAt)} ${id}`, (token) => ({
    id: token.id,
    type: token.type,
    name: token.name,
    state: tokenState(token, Date.now()),
    createdAt: iso(token.createdAt),
    createdBy: token.createdBy,
    expiresAt: iso(token.expiresAt),
    ...token.type === "join"
      ? { usesLeft: token.usesLeft, labels: token.labels, cluster: token.cluster }
      : { role: token.role, placements: token.placements },
  }));
}

export function listSecrets(state: State, query: RouteRequest<"listSecrets">): Page<SecretView> {
  const clusters = query.cluster === undefined
    ? state.clusters.values()
    : [clusterNamed(state, query.cluster)];
  const secrets: SecretView[] = [
    ...state.secrets.entries().map(([name, { updatedAt }]) => ({ name, updatedAt: iso(updatedAt) })),
    ...clusters.flatMap((cluster) =>
      Object.entries(settingsOf(cluster).secrets)
        .map(([name, { updatedAt }]) => ({ name, cluster: cluster.name, updatedAt: iso(updatedAt) }))
    ),
  ];
  return pageOf(secrets, query, ({ name, cluster = "" }) => `${name} ${cluster}`, (secret) => secret);
}
