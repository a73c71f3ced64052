/** The envelope: a JWS inside a JWE. The signature covers the purpose and the recipient as well as the body. */
import { Buffer } from "node:buffer";
import { compactDecrypt, CompactEncrypt, CompactSign, compactVerify } from "jose";
import * as v from "valibot";
import { type PublicKeys, publicKeys } from "../api/wire.ts";
import { LinkError } from "./error.ts";
import {
  importAgreementKey,
  importSigningKey,
  KEY_AGREEMENT,
  keyId,
  type KeyRing,
  type Recipient,
  SIGNATURE,
} from "./keys.ts";
import { readJson } from "./read.ts";

export const CIPHER = "A256GCM";

export type Purpose = "hello" | "answer" | "agent-file" | "hub-file";

/** A body, and the keys that signed it. Whether to trust those keys is for the caller to decide. */
export interface Opened {
  keys: PublicKeys;
  keyId: string;
  body: unknown;
}

/** `to` is the recipient's X25519 public key. */
export async function seal(purpose: Purpose, body: unknown, from: KeyRing, to: string): Promise<string> {
  const signed = await new CompactSign(Buffer.from(JSON.stringify(body)))
    .setProtectedHeader({ alg: SIGNATURE, typ: `farspoke-${purpose}`, from: from.public, to })
    .sign(from.signingKey);
  return new CompactEncrypt(Buffer.from(signed))
    .setProtectedHeader({ alg: KEY_AGREEMENT, enc: CIPHER })
    .encrypt(await importAgreementKey({ x: to }));
}

export async function open(purpose: Purpose, envelope: Uint8Array, recipient: Recipient): Promise<Opened> {
  try {
    const { plaintext } = await compactDecrypt(envelope, recipient.privateKey, {
      keyManagementAlgorithms: [KEY_AGREEMENT],
      contentEncryptionAlgorithms: [CIPHER],
      maxDecompressedLength: 0,
    });
    const { payload, protectedHeader } = await compactVerify(
      plaintext,
      (header) => importSigningKey({ x: v.parse(publicKeys, header.from).sign }),
      { algorithms: [SIGNATURE] },
    );
    const { from } = v.parse(
      v.object({
        typ: v.literal(`farspoke-${purpose}`),
        to: v.literal(recipient.publicKey),
        from: publicKeys,
      }),
      protectedHeader,
    );
    return { keys: from, keyId: keyId(from), body: readJson(payload, "an envelope") };
  } catch {
    throw new LinkError("BadEnvelope", "Cannot open the envelope: it is damaged, or meant for other keys");
  }
}
