import type { Address } from "../api/address.ts";
import type { HubConfig } from "../api/hub-api.ts";
import type { Logger } from "../api/logger.ts";

/** Where a hub keeps its state. */
export interface StateOptions {
  /** Holds `admin.json`, and by default the database and its key. */
  stateDir: string;
  /** A `postgres://` URL. Default: SQLite, in `stateDir/hub.db`. */
  database?: string;
  /** The key that encrypts secret content; made for a new database if absent. Default: `stateDir/hub.key`. */
  keyFile?: string;
}

export interface HubOptions extends StateOptions {
  /** Port 0 picks a free one. Without `host`, every interface. */
  listen: Address;
  /** The `https://` URL that agents dial. Default: from the address listened on, or this host's name. */
  url?: string;
  /** Default: a certificate from the hub's own CA. `"proxy"` serves plain HTTP to a TLS proxy, and needs `url`. */
  tls?: { certFile: string; keyFile: string } | "proxy";
  /** Default: 30 s. */
  heartbeatMs?: number;
  /** The removal guard, for requests that set none. Default: 5. */
  maxRemovals?: number;
  /** Serve `/metrics` without a token. Default: it needs a viewer's. */
  publicMetrics?: boolean;
  /** How many events are kept for each cluster. Default: 200,000. */
  eventsPerCluster?: number;
  log?: Logger;
}

export interface Hub extends AsyncDisposable {
  /** The URL that agents dial. */
  url: string;
  port: number;
  /** What `admin.json` holds. */
  admin: HubConfig;
  close(): Promise<void>;
}

export interface BackupSummary {
  /** When the backup was taken, in ISO 8601. */
  time: string;
  clusters: number;
  placements: number;
}
