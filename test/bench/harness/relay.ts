import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export interface Relay extends Disposable {
  /** The target's URL, with the relay's port. */
  url: string;
  /** Both directions together, TLS records included. */
  traffic: { bytes: number; segments: number; connections: number };
}

/** A TCP relay on loopback that counts what passes, and can put the target a round trip away. */
export async function startRelay(target: string, roundTripMs = 0): Promise<Relay> {
  const url = new URL(target);
  const upstream = { host: url.hostname, port: Number(url.port), noDelay: true };
  const traffic = { bytes: 0, segments: 0, connections: 0 };
  const sockets = new Set<Socket>();
  const later = (action: () => void): unknown => roundTripMs ? setTimeout(action, roundTripMs / 2) : action();

  function forward(from: Socket, to: Socket): void {
    sockets.add(from);
    from.on("data", (chunk) => {
      traffic.bytes += chunk.length;
      traffic.segments++;
      later(() => to.write(chunk));
    });
    from.on("error", () => to.destroy()).on("close", () => {
      sockets.delete(from);
      later(() => to.end());
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    traffic.connections++;
    const origin = connect(upstream);
    forward(client, origin);
    forward(origin, client);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  url.port = String((server.address() as AddressInfo).port);
  return {
    url: url.origin,
    traffic,
    [Symbol.dispose](): void {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
