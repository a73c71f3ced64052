import { type Route, type RouteInput, type RouteName, routes } from "./hub-api.ts";

export interface ApiRequest {
  method: Route["method"];
  /** With the query string. */
  path: string;
  /** JSON. */
  body?: string;
}

/** The HTTP request that calls a route. */
export function requestFor<N extends RouteName>(name: N, input: RouteInput<N>): ApiRequest {
  const { method, path: pattern } = routes[name];
  const rest = new Map<string, unknown>(Object.entries(input).filter(([, value]) => value !== undefined));
  const path = pattern.replace(/:(\w+)/g, (_, field: string) => {
    const value = encodeURIComponent(String(rest.get(field)));
    rest.delete(field);
    return value;
  });
  if (method !== "GET") return { method, path, body: JSON.stringify(Object.fromEntries(rest)) };
  const query = new URLSearchParams([...rest].map(([field, value]) => [field, String(value)]));
  return { method, path: query.size > 0 ? `${path}?${query}` : path };
}
