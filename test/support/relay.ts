/** A TCP relay on loopback that stands for a poor network. */
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { freePort } from "./ports.ts";

export interface Relay extends Disposable {
  url: string;
  /** Everything relayed so far, TLS included. */
  bytes: { up: number; down: number };
  connections: number;
  /** Bytes in these directions vanish, and so does a hang-up: the sockets stay open. */
  swallow: { up: boolean; down: boolean };
  /** Each connection is reset once it has carried this much towards the client. */
  cutAfterBytes: number;
  cut(): void;
}

export async function startRelay(targetPort: number, host = "127.0.0.1"): Promise<Relay> {
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    relay.connections++;
    const target = connect({ port: targetPort, host: "127.0.0.1", allowHalfOpen: true, noDelay: true });
    let carried = 0;
    for (const [from, to, way] of [[client, target, "up"], [target, client, "down"]] as const) {
      sockets.add(from);
      from.on("error", () => {}).on("end", () => relay.swallow[way] || to.end());
      from.on("close", () => {
        sockets.delete(from);
        if (!relay.swallow[way]) to.destroySoon();
      });
      from.on("data", (data: Uint8Array) => {
        if (relay.swallow[way]) return;
        if (way === "down" && (carried += data.length) > relay.cutAfterBytes) return void from.destroy();
        relay.bytes[way] += data.length;
        to.write(data);
      });
    }
  });
  const port = freePort();
  const relay: Relay = {
    url: `https://${host}:${port}`,
    bytes: { up: 0, down: 0 },
    connections: 0,
    swallow: { up: false, down: false },
    cutAfterBytes: Infinity,
    cut: () => sockets.forEach((socket) => socket.destroy()),
    [Symbol.dispose]() {
      server.close();
      relay.cut();
    },
  };
  await once(server.listen(port, host), "listening");
  return relay;
}
