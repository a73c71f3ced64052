/** Bounds the connections that are not WebSockets, so that idle ones cannot crowd out agents and users. */
import type { Server, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";

export const MAX_HTTP_CONNECTIONS = 2048;
/** When they are that many, one that has asked for nothing this long gives its place to a newcomer. */
const IDLE_MS = 3000;

interface Visit {
  since: number;
  response?: ServerResponse;
}

export class Lobby {
  /** The one that has been quiet longest comes first. */
  readonly #visits = new Map<Duplex, Visit>();

  /** Bun tells of a TLS connection only after its handshake. It ends one that stays silent before that. */
  guard(server: Server, { secure }: { secure: boolean }): void {
    server.on(secure ? "secureConnection" : "connection", (socket: Duplex) => {
      if (!this.#hasRoom()) return void socket.destroy();
      this.#visits.set(socket, { since: performance.now() });
      socket.once("close", () => this.#visits.delete(socket));
    });
    server.on("request", ({ socket }, response) => {
      if (this.#visits.delete(socket)) this.#visits.set(socket, { since: performance.now(), response });
    });
    server.on("upgrade", ({ socket }) => this.#visits.delete(socket));
  }

  #hasRoom(): boolean {
    if (this.#visits.size < MAX_HTTP_CONNECTIONS) return true;
    for (const [socket, { since, response }] of this.#visits) {
      if (performance.now() - since < IDLE_MS) break;
      // A stranger is answered at once, so a request that is still being read or worked on is a user's.
      if (response && !response.headersSent) continue;
      this.#visits.delete(socket);
      socket.destroy();
      return true;
    }
    return false;
  }
}
