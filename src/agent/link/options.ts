import type { Logger } from "../../api/logger.ts";
import type { Reporter } from "../../api/report.ts";
import type { Problem } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";

export interface HubLinkOptions {
  /** Holds the identity and the journal. */
  stateDir: string;
  /** The agent's namespace, where deliveries are written. */
  namespace: string;
  /** A join token. One that this agent has already used is ignored. */
  join?: string;
  /** The name to enrol as. Default: the token's, or else this host's. */
  name?: string;
  /** Where to dial, in place of the token's URL. */
  hubUrl?: string;
  /** More certificate authorities to trust, such as an inspecting proxy's. */
  caFile?: string;
  /** Trade files in this directory and never dial. */
  syncDir?: string;
  /** Default: 30 s. */
  heartbeatMs?: number;
  /** `NAME` or `NAMESPACE/NAME`: every delivery is applied as this ServiceAccount. */
  serviceAccount?: string;
  log: Logger;
}

export interface HubLinkState {
  /** `none`: no hub was ever joined. `standby`: another agent leads. */
  state: "none" | "standby" | "dialing" | "online" | "rejected" | "files";
  /** Entries that the hub has not acknowledged. */
  journalEntries: number;
  bytesSent: number;
  bytesReceived: number;
}

export interface HubLink {
  /** For the controllers. */
  reporter: Reporter;
  /** Runs the link with this cluster until `signal` aborts. Call it before starting the controllers. */
  lead(client: KubeClient, signal: AbortSignal): void;
  /** Why the agent has no cluster. While there is a reason, the link runs without one, to tell the hub. */
  setProblem(problem: Problem | undefined): void;
  state(): HubLinkState;
  /** Resolves once all that can be traded with the hub now has been, or the hub proved out of reach. */
  exchange(): Promise<void>;
  close(): Promise<void>;
}

/** One way to reach the hub: a socket, or files. */
export interface Transport {
  /** Ends when the term's signal aborts. */
  run(): Promise<void>;
  exchange(): Promise<void>;
  state(): Omit<HubLinkState, "journalEntries">;
}
