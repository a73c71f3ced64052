/** Join tokens and API tokens. Only a keyed hash of each is stored. */
import { randomBytes } from "node:crypto";
import { parseDuration } from "../../api/duration.ts";
import type { TokenView } from "../../api/hub-api-views.ts";
import type { RouteRequest } from "../../api/hub-api.ts";
import { newTokenSecret } from "../../link/token.ts";
import { invalid, notFound, Refusal } from "../refusal.ts";
import type { State, TokenRecord } from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Vault } from "../store/vault.ts";

const API_TOKEN_PREFIX = "fsapi1.";
const MAX_TTL_MS = 100 * 365 * 86_400_000;

export interface NewToken {
  id: string;
  secret: string;
}

type Common = Pick<TokenRecord, "id" | "name" | "createdAt" | "createdBy" | "expiresAt">;

export function tokenKey(vault: Vault, secret: string): string {
  return vault.nameOf(`token ${secret}`);
}

export function findToken(
  { state, vault }: { state: State; vault: Vault },
  secret: string,
): TokenRecord | undefined {
  return state.tokens.get(tokenKey(vault, secret));
}

export function tokenState(token: TokenRecord, now: number): TokenView["state"] {
  if (token.revoked) return "Revoked";
  if (token.type === "join" && token.usesLeft === 0) return "Used";
  return now >= (token.expiresAt ?? Infinity) ? "Expired" : "Active";
}

function common(now: number, kind: string, request: { name?: string; ttl?: string }, actor: string): Common {
  const id = randomBytes(6).toString("hex");
  const ttl = request.ttl === undefined ? undefined : parseDuration(request.ttl);
  if (ttl === 0 || (ttl ?? 0) > MAX_TTL_MS) throw invalid("ttl must be above zero and at most 100 years");
  const name = request.name ?? `${kind}-${id}`;
  return { id, name, createdAt: now, createdBy: actor, expiresAt: ttl && now + ttl };
}

function add(transaction: Transaction, secret: string, token: TokenRecord, detail: string): NewToken {
  transaction.state.tokens.set(tokenKey(transaction.vault, secret), token);
  transaction.audit(token.createdBy, "create token", `Token/${token.id}`, `${token.name}: ${detail}`);
  return { id: token.id, secret };
}

export function addJoinToken(
  transaction: Transaction,
  request: RouteRequest<"createJoinToken">,
  actor: string,
): NewToken {
  const { uses, labels, cluster, replace } = request;
  if (replace && cluster === undefined) throw invalid("--replace needs --cluster");
  if (cluster !== undefined && uses > 1) {
    throw invalid("A token for one cluster has one use: leave out --uses");
  }
  const enrolment = cluster === undefined ? undefined : transaction.state.clusters.get(cluster)?.enrolment;
  if (enrolment && !enrolment.revoked && !replace) {
    throw new Refusal(
      409,
      "AlreadyEnrolled",
      `Cluster "${cluster}" has an agent. To replace it, add --replace.`,
    );
  }
  return add(
    transaction,
    newTokenSecret(),
    {
      ...common(transaction.now, "join", request, actor),
      type: "join",
      usesLeft: uses,
      labels,
      cluster,
      replace,
    },
    `${replace ? "replaces" : "enrols"} ${cluster ?? `up to ${uses} clusters`}`,
  );
}

export function addApiToken(
  transaction: Transaction,
  request: RouteRequest<"createApiToken">,
  actor: string,
): NewToken {
  const { role, placements } = request;
  if (placements && role !== "deployer") throw invalid("Only a deployer token is limited to some Placements");
  return add(
    transaction,
    API_TOKEN_PREFIX + newTokenSecret(),
    { ...common(transaction.now, role, request, actor), type: "api", role, placements },
    placements ? `${role} of ${placements.join(", ")}` : role,
  );
}

export function revokeToken(transaction: Transaction, id: string, actor: string): void {
  const [key, token] = transaction.state.tokens.entries().find(([, token]) => token.id === id) ?? [];
  if (!key || !token) throw notFound("Token", id);
  transaction.state.tokens.set(key, { ...token, revoked: true });
  transaction.audit(actor, "revoke token", `Token/${id}`, token.name);
}
