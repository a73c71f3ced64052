/** An HTTP proxy whose every tunnel leads to one port on loopback, whatever it is asked for. */
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { freePort } from "./ports.ts";

export interface ConnectProxy extends Disposable {
  url: string;
  /** Every CONNECT so far, with the address that it named. */
  tunnels: { asked?: string; client: Duplex }[];
}

/** The first `ignoring` requests are never answered. */
export async function startConnectProxy(target: number, { ignoring = 0 } = {}): Promise<ConnectProxy> {
  const tunnels: ConnectProxy["tunnels"] = [];
  const server = createServer().on("connect", (request, client) => {
    tunnels.push({ asked: request.url, client: client.on("error", () => {}) });
    if (tunnels.length <= ignoring) return void client.resume();
    const upstream = connect(target, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    pipeline(client, upstream, client, () => {});
  });
  const port = freePort();
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${port}`,
    tunnels,
    [Symbol.dispose]() {
      for (const { client } of tunnels) client.destroy();
      server.close();
    },
  };
}
