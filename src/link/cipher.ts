/** A JWE under a shared key, sent as raw bytes: its IV, tag and ciphertext. The header is fixed, so it stays home. */
import { Buffer } from "node:buffer";
import { type CryptoKey, flattenedDecrypt, FlattenedEncrypt } from "jose";
import { CIPHER } from "./envelope.ts";
import { LinkError } from "./error.ts";

const HEADER = { alg: "dir", enc: CIPHER };
const ENCODED_HEADER = Buffer.from(JSON.stringify(HEADER)).toString("base64url");
const IV_BYTES = 12;
export const CIPHER_OVERHEAD = IV_BYTES + 16;

export function importSharedKey(key: string): Promise<CryptoKey> {
  return crypto.subtle.importKey("raw", Buffer.from(key, "base64url"), "AES-GCM", false, [
    "encrypt",
    "decrypt",
  ]);
}

/** `place` is authenticated but not sent: the bytes open only where the reader expects the same one. */
export async function encrypt(plaintext: Uint8Array, key: CryptoKey, place: string): Promise<Buffer> {
  const { iv, tag, ciphertext } = await new FlattenedEncrypt(plaintext)
    .setProtectedHeader(HEADER)
    .setAdditionalAuthenticatedData(Buffer.from(place))
    .encrypt(key);
  return Buffer.concat([iv!, tag!, ciphertext].map((part) => Buffer.from(part, "base64url")));
}

export async function decrypt(bytes: Buffer, key: CryptoKey, place: string): Promise<Uint8Array> {
  try {
    const { plaintext } = await flattenedDecrypt({
      protected: ENCODED_HEADER,
      aad: Buffer.from(place).toString("base64url"),
      iv: bytes.toString("base64url", 0, IV_BYTES),
      tag: bytes.toString("base64url", IV_BYTES, CIPHER_OVERHEAD),
      ciphertext: bytes.toString("base64url", CIPHER_OVERHEAD),
    }, key);
    return plaintext;
  } catch {
    throw new LinkError("Tampered", "Data was altered, repeated, dropped or reordered on the way");
  }
}
