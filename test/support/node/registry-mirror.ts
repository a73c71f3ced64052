/**
 * A registry on loopback that resolves the tags of imported images, so that `imagePullPolicy: Always` succeeds.
 * It serves no layers, because containerd already has them.
 */
import { once } from "node:events";
import { createServer } from "node:http";
import { freePort } from "../ports.ts";
import { MANIFEST_MEDIA_TYPE } from "./image-archive.ts";

export interface RegistryMirror extends Disposable {
  port: number;
  /** Manifests, by `REPOSITORY:TAG` and by `REPOSITORY:DIGEST`. */
  manifests: Map<string, { digest: string; content: Uint8Array }>;
}

export async function startRegistryMirror(): Promise<RegistryMirror> {
  const manifests: RegistryMirror["manifests"] = new Map();
  const server = createServer((request, response) => {
    const url = new URL(request.url ?? "/", "http://localhost");
    const [, path, version] = url.pathname.match(/^\/v2\/(.+)\/manifests\/([^/]+)$/) ?? [];
    // containerd names the original registry in the query parameter `ns`.
    const manifest = manifests.get(`${url.searchParams.get("ns")}/${path}:${version}`);
    if (!manifest) return void response.writeHead(404).end();
    response.writeHead(200, {
      "content-type": MANIFEST_MEDIA_TYPE,
      "content-length": manifest.content.length,
      "docker-content-digest": manifest.digest,
    }).end(manifest.content);
  });
  const port = freePort();
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { port, manifests, [Symbol.dispose]: () => server.close().closeAllConnections() };
}
