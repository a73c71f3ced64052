/** Makes certificates, with P-256 keys. Import it dynamically: the library is large and seldom needed. */
import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { isIP } from "node:net";

/** Both in PEM; the key is PKCS #8. */
export interface KeyAndCertificate {
  cert: string;
  key: string;
}

export interface AuthorityRequest {
  commonName: string;
  /** Defaults to a day ago, for peers whose clocks are behind. */
  notBefore?: Date;
  notAfter: Date;
}

export interface CertificateRequest extends AuthorityRequest {
  /** DNS names and IP addresses, for a server. */
  hosts?: string[];
  /** For a client of an API server, its groups. */
  groups?: string[];
  /** @default ["server"] */
  usages?: ("server" | "client")[];
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const BACKDATE_MS = 24 * 3600 * 1000;
const MAX_COMMON_NAME = 64;

export async function createAuthority(request: AuthorityRequest): Promise<KeyAndCertificate> {
  const keys = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...validityOf(request),
    name: [{ CN: [request.commonName.slice(0, MAX_COMMON_NAME)] }],
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return await encode(certificate, keys.privateKey);
}

export async function issueCertificate(
  authority: KeyAndCertificate,
  request: CertificateRequest,
): Promise<KeyAndCertificate> {
  const { commonName, hosts = [], groups = [], usages = ["server"] } = request;
  const issuer = new x509.X509Certificate(authority.cert);
  const issuerKey = x509.PemConverter.decodeFirst(authority.key);
  const { publicKey, privateKey } = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const names = hosts.map((value) => ({ type: isIP(value) ? "ip" as const : "dns" as const, value }));
  const certificate = await x509.X509CertificateGenerator.create({
    ...validityOf(request),
    subject: [...groups.map((group) => ({ O: [group] })), { CN: [commonName.slice(0, MAX_COMMON_NAME)] }],
    issuer: issuer.subjectName,
    publicKey,
    signingKey: await crypto.subtle.importKey("pkcs8", issuerKey, ALGORITHM, false, ["sign"]),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(usages.map((usage) => x509.ExtendedKeyUsage[`${usage}Auth`])),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return await encode(certificate, privateKey);
}

function validityOf({ notBefore, notAfter }: AuthorityRequest): { notBefore: Date; notAfter: Date } {
  return { notBefore: notBefore ?? new Date(Date.now() - BACKDATE_MS), notAfter };
}

async function encode(certificate: x509.X509Certificate, key: CryptoKey): Promise<KeyAndCertificate> {
  return {
    cert: `${certificate.toString("pem")}\n`,
    key: `${x509.PemConverter.encode(await crypto.subtle.exportKey("pkcs8", key), "PRIVATE KEY")}\n`,
  };
}
