/** The hub's one port: with a certificate of its own CA, with the user's, or plain behind a TLS proxy. */
import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer as createHttpServer, type Server } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import { type Address, hostOf, originOf } from "../api/address.ts";
import type { HubConfig } from "../api/hub-api.ts";
import { messageOf } from "../api/logger.ts";
import { issueCertificate, type KeyAndCertificate } from "../manifest/certificates.ts";
import { readCertificates } from "../manifest/pem.ts";
import { VALID_FROM } from "./identity.ts";
import { Lobby } from "./lobby.ts";
import type { HubOptions } from "./options.ts";

/** Lets a fleet that dials at once wait in the kernel's queue. */
const BACKLOG = 4096;
const TIMEOUTS = { headersTimeout: 30_000, requestTimeout: 600_000, handshakeTimeout: 30_000 };

export interface Listener {
  port: number;
  /** What agents dial, and the CA that they trust for it. */
  url: string;
  ca?: string;
  /** How a command on this host reaches the hub. */
  local: Pick<HubConfig, "url" | "ca">;
  certificateExpiry(): number | undefined;
  /** `attach` adds the handlers to the server, and to each that replaces it. */
  serve(attach: (server: Server) => void): void;
  /** Serves the user's certificate anew if its files have changed, and says whether. Connections stay open. */
  renew(): Promise<boolean>;
  /** Stops listening, and ends the remaining connections after `goodbye`. */
  close(goodbye: () => Promise<void>): Promise<void>;
}

export function checkAddress({ url, tls }: HubOptions): void {
  if (url === undefined) {
    if (tls === "proxy") {
      throw new Error("Behind a proxy, --url must give the https:// address that agents dial");
    }
    return;
  }
  const parsed = URL.parse(url);
  if (parsed?.protocol !== "https:" || parsed.search || parsed.hash || parsed.username) {
    throw new Error(
      "--url must be an https:// address with no query or user, such as https://hub.example.com:8443",
    );
  }
}

export async function listen(options: HubOptions, authority: KeyAndCertificate): Promise<Listener> {
  const { tls, listen: { host } } = options;
  const specific = host === "0.0.0.0" || host === "::" ? undefined : host || undefined;
  const localHost = specific ?? "127.0.0.1";
  const publicHost = options.url ? hostOf(new URL(options.url)) : specific ?? hostname();
  let pair = tls === "proxy" ? undefined : tls ? await readPair(tls) : await issueCertificate(authority, {
    commonName: "Farspoke hub",
    hosts: [...new Set([publicHost, localHost, hostname(), "localhost", "127.0.0.1", "::1"])],
    notBefore: VALID_FROM,
    notAfter: expiryOf(authority.cert),
  });
  const lobby = new Lobby();
  let server = await bind(pair, options.listen, lobby);
  const servers = [server];
  let attach = (_: Server): void => {};

  const { port } = server.address() as AddressInfo;
  const origin = (scheme: string, name: string): string => originOf(scheme, name, port);
  const url = options.url?.replace(/\/+$/, "") ?? origin("https", publicHost);
  const own = { url: origin("https", localHost), ca: authority.cert };
  return {
    port,
    url,
    ca: tls ? undefined : authority.cert,
    local: !pair ? { url: origin("http", localHost) } : tls ? { url, ca: rootOf(pair.cert) } : own,
    certificateExpiry: () => pair && expiryOf(pair.cert).getTime(),
    serve: (handlers) => (attach = handlers)(server),
    async renew(): Promise<boolean> {
      const fresh = typeof tls === "object" ? await readPair(tls) : pair;
      if (fresh?.cert === pair?.cert) return false;
      // Bun's servers have no setSecureContext, so a new server takes over the port.
      server.close();
      servers.push(server = await bind(fresh, { host, port }, lobby));
      attach(server);
      pair = fresh;
      return true;
    },
    async close(goodbye: () => Promise<void>): Promise<void> {
      server.close();
      await goodbye();
      for (const each of servers) each.closeAllConnections();
    },
  };
}

async function bind(
  pair: KeyAndCertificate | undefined,
  address: Address,
  lobby: Lobby,
): Promise<Server> {
  const server = pair ? createHttpsServer({ ...TIMEOUTS, ...pair }) : createHttpServer(TIMEOUTS);
  lobby.guard(server, { secure: pair !== undefined });
  server.listen({ ...address, backlog: BACKLOG });
  await once(server, "listening").catch((error) => {
    const place = `${address.host ?? ""}:${address.port}`;
    throw new Error(`Cannot listen on ${place}: ${messageOf(error)}. Choose another --listen.`);
  });
  return server;
}

async function readPair(
  { certFile, keyFile }: { certFile: string; keyFile: string },
): Promise<KeyAndCertificate> {
  try {
    const [cert, key] = [await readFile(certFile, "utf8"), await readFile(keyFile, "utf8")];
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) {
      throw new Error("they are not a pair");
    }
    return { cert, key };
  } catch (error) {
    throw new Error(`Cannot use the certificate ${certFile} with the key ${keyFile}: ${messageOf(error)}`);
  }
}

function expiryOf(cert: string): Date {
  return new Date(new X509Certificate(cert).validTo);
}

/** The self-signed certificate of a chain, if it holds one. */
function rootOf(chain: string): string | undefined {
  return readCertificates(chain).map(({ pem }) => pem).find((pem) => {
    const { subject, issuer } = new X509Certificate(pem);
    return subject === issuer;
  });
}
