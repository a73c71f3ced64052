/** Network addresses, and IPv6's brackets in URLs. */

export interface Address {
  /** Unset for every interface. */
  host?: string;
  port: number;
}

export function originOf(scheme: string, host: string, port: number | string): string {
  return `${scheme}://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** As a certificate names it. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}
