/** A proxy that ends TLS under its own authority, as a corporate one does, and sees every WebSocket frame. */
import type { Buffer } from "node:buffer";
import { once } from "node:events";
import { createServer } from "node:https";
import { WebSocket, WebSocketServer } from "ws";
import { createAuthority } from "./authority.ts";
import { startConnectProxy } from "./connect-proxy.ts";
import { freePort } from "./ports.ts";

export interface Frame {
  way: "up" | "down";
  /** Counts from 0 in each direction of a connection. */
  index: number;
  data: Buffer;
}

export interface InspectingProxy extends Disposable {
  /** For `HTTPS_PROXY`. Whatever a client asks for, it reaches the one target. */
  proxyUrl: string;
  /** To dial it as if it were the target. */
  url: string;
  ca: string;
  frames: Frame[];
  /** What to forward in place of a frame. */
  meddle(frame: Frame): Buffer[];
}

export async function startInspectingProxy(target: { url: string; ca?: string }): Promise<InspectingProxy> {
  const authority = await createAuthority("inspecting-proxy");
  const tls = createServer(await authority.issue({ commonName: "proxy", hosts: ["127.0.0.1"] }));
  const open = new Set<WebSocket>();
  new WebSocketServer({ server: tls }).on("connection", (client, request) => {
    const upstream = new WebSocket(target.url.replace("https", "wss") + request.url, { ca: target.ca });
    for (const [from, to, way] of [[client, upstream, "up"], [upstream, client, "down"]] as const) {
      let index = 0;
      open.add(from);
      from.on("error", () => {}).on("close", () => to.close()).on("message", (data: Buffer) => {
        const frame = { way, index: index++, data };
        proxy.frames.push(frame);
        for (const forwarded of proxy.meddle(frame)) to.send(forwarded);
      });
    }
  });
  const tlsPort = freePort();
  await once(tls.listen(tlsPort, "127.0.0.1"), "listening");
  const front = await startConnectProxy(tlsPort);
  const proxy: InspectingProxy = {
    proxyUrl: front.url,
    url: `https://127.0.0.1:${tlsPort}`,
    ca: authority.cert,
    frames: [],
    meddle: ({ data }) => [data],
    [Symbol.dispose]() {
      open.forEach((socket) => socket.terminate());
      tls.close();
      front[Symbol.dispose]();
    },
  };
  return proxy;
}
