/** Certificates in PEM text. Nothing else in the text, such as a private key, is ever passed on. */
import { Buffer } from "node:buffer";
import { X509Certificate } from "node:crypto";
import { ManifestError } from "./errors.ts";

export interface Certificate {
  /** One block, in canonical form. */
  pem: string;
  /** SHA-256 of the certificate, in lower-case hex. */
  fingerprint: string;
  notBefore: Date;
  notAfter: Date;
}

const BEGIN = "-----BEGIN CERTIFICATE-----";
const END = "-----END CERTIFICATE-----";

/** The certificates of `text`, in its order. One that is damaged or cut short throws `ManifestError`. */
export function readCertificates(text: string): Certificate[] {
  return text.split(BEGIN).slice(1).map((block, index) => {
    const end = block.indexOf(END);
    if (end < 0) throw new ManifestError(`certificate ${index + 1} is cut short`);
    const certificate = parse(block.slice(0, end).replace(/\s+/g, ""));
    if (!certificate) throw new ManifestError(`certificate ${index + 1} is not a valid X.509 certificate`);
    return certificate;
  });
}

function parse(base64: string): Certificate | undefined {
  if (!/^[A-Za-z0-9+/]+={0,2}$/.test(base64)) return undefined;
  try {
    const raw = Buffer.from(base64, "base64");
    // A parser stops at the certificate's own length, and would let any bytes ride along after it.
    const lengthBytes = raw[1]! - 0x80;
    if (raw.length !== 2 + lengthBytes + raw.readUIntBE(2, lengthBytes)) return undefined;
    const { fingerprint256, validFrom, validTo } = new X509Certificate(raw);
    return {
      pem: `${BEGIN}\n${raw.toString("base64").replace(/.{1,64}/g, "$&\n")}${END}\n`,
      fingerprint: fingerprint256.replaceAll(":", "").toLowerCase(),
      notBefore: new Date(validFrom),
      notAfter: new Date(validTo),
    };
  } catch {
    return undefined;
  }
}

/** Each certificate once, in an order that does not depend on the given one. */
export function joinCertificates(certificates: readonly Pick<Certificate, "pem">[]): string {
  return [...new Set(certificates.map(({ pem }) => pem))].sort().join("");
}

/** The certificates of all `texts` as one bundle. A text that holds none throws `ManifestError`. */
export function pemBundle(texts: string | readonly string[]): string {
  return joinCertificates(
    [texts].flat().flatMap((text) => {
      const certificates = readCertificates(text);
      if (certificates.length === 0) throw new ManifestError("holds no PEM certificate");
      return certificates;
    }),
  );
}
