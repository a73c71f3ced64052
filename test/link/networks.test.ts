/** A real agent and a real hub, with proxies and a poor line in between. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import process from "node:process";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { decodeJoinToken } from "../../src/link/token.ts";
import { createAuthority } from "../support/authority.ts";
import { waitUntil } from "../support/wait-until.ts";
import { placementOf, startHubProcess } from "../support/hub.ts";
import { startInspectingProxy } from "../support/inspecting-proxy.ts";
import { freePort } from "../support/ports.ts";
import { type RunningProcess, startProcess } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { startRelay } from "../support/relay.ts";
import { Edge, sharedSite } from "./edge.ts";

const site = await sharedSite();

async function file(name: string, content: string): Promise<string> {
  const path = join(site.plane.directory, name);
  await writeFile(path, content);
  return path;
}

async function listening(server: RunningProcess, port: number): Promise<RunningProcess> {
  await server.until(async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect").finally(() => socket.destroy());
  });
  return server;
}

Deno.test("the agent dials through HTTPS_PROXY, with its password, unless NO_PROXY names the hub", async () => {
  await using hub = await startHubProcess();
  const port = freePort();
  const config = await file(
    "tinyproxy.conf",
    `Port ${port}\nListen 127.0.0.1\nConnectPort ${hub.port}\nBasicAuth shop open-sesame\nLogLevel Connect\n`,
  );
  const startProxy = async () =>
    listening(startProcess(await findProgram("tinyproxy"), ["-d", "-c", config]), port);
  await using proxy = await startProxy();
  const tunnels = () => proxy.logs.split(`CONNECT 127.0.0.1:${hub.port}`).length - 1;

  const authority = await createAuthority();
  const front = createServer(
    await authority.issue({ commonName: "proxy", hosts: ["localhost"] }),
    (socket) => {
      pipeline(socket, connect(port, "127.0.0.1"), socket, () => {});
    },
  );
  const tlsPort = freePort();
  await once(front.listen(tlsPort, "127.0.0.1"), "listening");
  using _front = { [Symbol.dispose]: () => void front.close() };
  const flags = ["--ca-file", await file("front-ca.crt", authority.cert)];

  await using edge = new Edge(site, "proxied");
  let version = 0;
  const delivers = async () => {
    await hub.apply(placementOf("app", { resources: edge.resources(`${++version}`) }));
    await edge.runs(`${version}`);
  };
  await edge.start(["--join", await hub.joinToken()], {
    env: { HTTPS_PROXY: `http://shop:mistyped@127.0.0.1:${port}` },
  });
  await edge.logged(/cannot reach the hub.*40[17]/);
  assert.doesNotMatch(edge.agent.logs, /mistyped/);
  const plain = `shop:open-sesame@127.0.0.1:${port}`;
  for (const HTTPS_PROXY of [`https://shop:open-sesame@localhost:${tlsPort}`, plain, `http://${plain}`]) {
    await edge.agent.kill();
    const before = tunnels();
    await edge.restart(flags, { env: { HTTPS_PROXY } });
    await delivers();
    await waitUntil(() => tunnels() > before);
  }

  await proxy.kill();
  await edge.logged("cannot reach the hub");
  await using again = await startProxy();
  await delivers();
  await again.kill();
  await edge.restart([], { env: { https_proxy: plain, NO_PROXY: ".example.com, 127.0.0.1" } });
  await delivers();
});

Deno.test("the hub works behind nginx, below a path", async () => {
  const [port, hubPort] = [freePort(), freePort()];
  await using hub = await startHubProcess(["--behind-proxy", "--url", `https://localhost:${port}/fleet`], {
    port: hubPort,
  });
  const authority = await createAuthority();
  const { cert, key } = await authority.issue({ commonName: "hub", hosts: ["localhost"] });
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) =>
    `${name}_temp_path ${name};`
  );
  // As root, nginx looks up its default group, which for conda-forge's build is `nobody`. Debian has no such group.
  const userDirective = process.getuid?.() === 0 ? "user root;" : "";
  const config = await file(
    "nginx.conf",
    `${userDirective} daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off; ${temporary.join(" ")}
      server {
        listen 127.0.0.1:${port} ssl;
        ssl_certificate ${await file("nginx.crt", cert)};
        ssl_certificate_key ${await file("nginx.key", key)};
        location /fleet/ {
          proxy_pass http://127.0.0.1:${hubPort}/;
          proxy_http_version 1.1;
          proxy_set_header Upgrade $http_upgrade;
          proxy_set_header Connection upgrade;
          proxy_set_header X-Forwarded-For $remote_addr;
        }
      }
    }`,
  );
  const flags = ["-p", site.plane.directory, "-e", "stderr", "-c", config];
  await using _nginx = await listening(startProcess(await findProgram("nginx"), flags), port);
  await using edge = new Edge(site, "fronted");
  await edge.start([
    "--join",
    await hub.joinToken(),
    "--ca-file",
    await file("nginx-ca.crt", authority.cert),
  ]);
  await hub.apply(placementOf("app", { resources: edge.resources("1") }));
  await hub.target(edge.name, "app", { state: "Ready" });
  assert.equal(await edge.version(), "1");
});

Deno.test("--hub-url reaches a hub by an address that its certificate does not name", async () => {
  await using hub = await startHubProcess();
  using relay = await startRelay(hub.port, "127.0.0.2");
  await using edge = new Edge(site, "forwarded");
  await edge.start(["--join", await hub.joinToken(), "--hub-url", relay.url]);
  await edge.logged("connected to the hub");
  assert.equal(relay.connections, 1);
});

Deno.test("a trusted proxy that inspects TLS sees no Secret, and what it alters or replays is not applied (case 35)", async () => {
  await using hub = await startHubProcess();
  const token = await hub.joinToken();
  using proxy = await startInspectingProxy(decodeJoinToken(token));
  const env = { HTTPS_PROXY: proxy.proxyUrl };
  await using edge = new Edge(site, "inspected");
  await edge.start(["--join", token], { env });
  await edge.logged("pass its CA with --ca-file");
  await edge.restart(["--ca-file", await file("proxy-ca.crt", proxy.ca.replaceAll("\n", "\r\n"))], { env });

  const canary = "canary-5f1c9e7b";
  await hub.call("setSecret", { name: "pin", value: canary });
  const apply = (version: string) =>
    hub.apply(placementOf("app", { secrets: ["pin"], resources: edge.resources(version) }));
  await apply('${{ secrets["pin"] }}');
  await edge.runs(canary);
  const seen = Buffer.concat(proxy.frames.map(({ data }) => data)).toString("latin1");
  const decoded = (seen.match(/[\w-]{16,}/g) ?? []).map((run) =>
    Buffer.from(run, "base64url").toString("latin1")
  );
  for (const secret of [canary, decodeJoinToken(token).secret, edge.name]) {
    assert.ok(![seen, ...decoded].some((text) => text.includes(secret)), secret);
  }

  const recorded = proxy.frames.filter(({ way, index }) => way === "down" && index > 1).map(({ data }) =>
    data
  );
  const meddlings = [(data: Buffer) => [Buffer.from(data).reverse()], () => recorded];
  for (const [index, meddle] of meddlings.entries()) {
    await hub.target(edge.name, "app", { state: "Ready" });
    const honest = proxy.meddle;
    proxy.meddle = ({ way, data }) => way === "up" ? [data] : (proxy.meddle = honest, meddle(data));
    await apply(`${index}`);
    await edge.runs(`${index}`);
    assert.equal(edge.agent.logs.split("Tampered").length - 1, index + 1);
  }
});

Deno.test("20 MB arrive over a link that keeps dropping, and a one-line change sends only its chunks", async () => {
  await using hub = await startHubProcess();
  using relay = await startRelay(hub.port);
  await using edge = new Edge(site, "large");
  const placement = (line: string) =>
    placementOf("app", {
      resources: Array.from({ length: 40 }, (_, index) => {
        const text = createHash("shake128", { outputLength: 375_000 }).update(`${index}`).digest("base64");
        const data = { text: text.slice(0, 250_000) + (index === 20 ? line : "") + text.slice(250_000) };
        return {
          manifest: { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `large-${index}` }, data },
        };
      }),
    });
  relay.cutAfterBytes = 2_500_000;
  await edge.start(["--join", await hub.joinToken(), "--hub-url", relay.url]);
  await hub.apply(placement("\nfirst\n"));
  // Short sessions count as failures, so the random pauses between them can add up to minutes.
  await waitUntil(() => hub.target(edge.name, "app", { state: "Ready", appliedRevision: 1 }), {
    timeoutMs: 240_000,
  });
  // Compressed, it is 15 MB. Each cut costs the chunks in flight, and no more.
  assert.ok(relay.connections >= 6 && relay.bytes.down < 18_000_000, JSON.stringify(relay));

  const before = relay.bytes.down;
  await hub.apply(placement("\nthe second\n"));
  await hub.target(edge.name, "app", { state: "Ready", appliedRevision: 2 });
  assert.ok(relay.bytes.down - before < 400_000, `${relay.bytes.down - before}`);
  assert.ok((await site.get({ ...edge.configMap, name: "large-20" })).data.text.includes("\nthe second\n"));
});
