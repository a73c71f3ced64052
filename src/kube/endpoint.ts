import type { Buffer } from "node:buffer";

export interface TlsOptions {
  ca?: string | Buffer;
  cert?: string | Buffer;
  key?: string | Buffer;
  servername?: string;
  rejectUnauthorized?: boolean;
}

export interface Credentials {
  /** Connections are kept for as long as this is the same object. */
  tls: TlsOptions;
  headers: Record<string, string>;
}

/** Where an API server is, and how to sign in to it. */
export interface Endpoint {
  server: string;
  proxyUrl?: string;
  /** Called for every request; with `refresh` after a 401. */
  credentials(options?: { refresh?: boolean }): Promise<Credentials>;
}
