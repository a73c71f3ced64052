/** The certificates and keys of a kubeconfig's entries, checked. */
import { Buffer } from "node:buffer";
import { createPrivateKey, createPublicKey, X509Certificate } from "node:crypto";
import { resolve } from "node:path";
import type { ClusterEntry, UserEntry } from "./document.ts";
import type { ReadFile } from "./files.ts";
import { Rejected } from "./verdict.ts";

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;
const SPKI = { type: "spki", format: "der" } as const;

export interface ClientCertificate {
  cert: string;
  key: string;
  expiresAt: number;
}

/** Inline data wins over a file, as in kubectl. */
function load(
  data: string | undefined,
  path: string | undefined,
  directory: string,
  read: ReadFile,
): string | undefined {
  if (data) return Buffer.from(data, "base64").toString();
  return path && read(resolve(directory, path)).toString();
}

function firstCertificate(pem: string, field: string): X509Certificate {
  try {
    const [first] = (pem.match(CERTIFICATE) ?? []).map((block) => new X509Certificate(block));
    if (first) return first;
  } catch {
    throw new Rejected(`${field} holds a damaged certificate`);
  }
  throw new Rejected(`${field} holds no PEM certificate (in a -data field, PEM is base64-encoded once)`);
}

export function authorityOf(cluster: ClusterEntry, read: ReadFile): string | undefined {
  const { directory, label } = cluster;
  const ca = load(cluster["certificate-authority-data"], cluster["certificate-authority"], directory, read);
  if (ca !== undefined) firstCertificate(ca, `${label}: certificate-authority`);
  return ca;
}

export function clientCertificateOf(
  user: UserEntry,
  read: ReadFile,
  now: number,
): ClientCertificate | undefined {
  const cert = load(user["client-certificate-data"], user["client-certificate"], user.directory, read);
  const key = load(user["client-key-data"], user["client-key"], user.directory, read);
  if (cert === undefined && key === undefined) return undefined;
  if (cert === undefined) throw new Rejected(`${user.label} has a client-key but no client-certificate`);

  const certificate = firstCertificate(cert, `${user.label}: client-certificate`);
  const expiresAt = Date.parse(certificate.validTo);
  if (expiresAt < now) {
    throw new Rejected(
      `${user.label}: the client certificate expired at ${
        new Date(expiresAt).toISOString()
      }; issue a new one`,
      "KubeConfigCredentialExpired",
    );
  }
  if (key === undefined) throw new Rejected(`${user.label} has a client-certificate but no client-key`);
  if (!publicHalf(key, user.label).equals(certificate.publicKey.export(SPKI))) {
    throw new Rejected(`${user.label}: client-key does not belong to client-certificate`);
  }
  return { cert, key, expiresAt };
}

function publicHalf(key: string, label: string): Buffer {
  try {
    return createPublicKey(createPrivateKey(key)).export(SPKI);
  } catch {
    throw new Rejected(`${label}: client-key is not an unencrypted PEM private key`);
  }
}
