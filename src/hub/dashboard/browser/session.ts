/** The API token, and calls that carry it. No cookie is used, so no other site can act as the user. */
import { requestFor } from "../../../api/hub-api-request.ts";
import type { RouteInput, RouteName, RouteOutput } from "../../../api/hub-api.ts";

const TOKEN_KEY = "farspoke-token";
const PATIENCE_MS = 30_000;

/** Emits `signed-out`, and `changed` after a call that changed something at the hub. */
export const session: EventTarget = new EventTarget();

export function storedToken(): string | null {
  return sessionStorage.getItem(TOKEN_KEY);
}

export function storeToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
}

/** `why` is shown on the sign-in page. */
export function signOut(why?: string): void {
  sessionStorage.removeItem(TOKEN_KEY);
  session.dispatchEvent(new CustomEvent("signed-out", { detail: why }));
}

/** The hub answered, and said no. */
export class Refused extends Error {}

export async function call<N extends RouteName>(
  name: N,
  input: RouteInput<N>,
  token: string | null = storedToken(),
): Promise<RouteOutput<N>> {
  const { method, path, body } = requestFor(name, input);
  const headers = { authorization: `Bearer ${token}`, ...body && { "content-type": "application/json" } };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(`.${path}`, { method, body, headers, signal, cache: "no-store" }).catch(() =>
    undefined
  );
  if (!response || response.status >= 500) throw new Error("The hub does not answer.");
  const reply = await response.json();
  if (response.status === 401 && token === storedToken()) signOut("Your token has expired or was revoked.");
  if (!response.ok) throw new Refused(reply.message);
  if (method !== "GET") session.dispatchEvent(new Event("changed"));
  return reply;
}
