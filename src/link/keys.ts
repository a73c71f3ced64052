import { randomBytes } from "node:crypto";
import { type CryptoKey, exportJWK, generateKeyPair, importJWK } from "jose";
import * as v from "valibot";
import { bytes32, type PublicKeys } from "../api/wire.ts";
import { sha256 } from "./digest.ts";

export const SIGNATURE = "Ed25519";
export const KEY_AGREEMENT = "ECDH-ES";

/** The public and private halves of a key, named as in a JWK. */
const keyPair = v.strictObject({ x: bytes32, d: bytes32 });

/** A hub's or an agent's keys, as they are stored. */
export const privateKeys = v.strictObject({ sign: keyPair, encrypt: keyPair });
export type PrivateKeys = v.InferOutput<typeof privateKeys>;

/** A key that envelopes can be addressed to. */
export interface Recipient {
  publicKey: string;
  privateKey: CryptoKey;
}

/** Keys ready for use. */
export interface KeyRing {
  id: string;
  public: PublicKeys;
  signingKey: CryptoKey;
  recipient: Recipient;
}

export function random32(): string {
  return randomBytes(32).toString("base64url");
}

export function keyId({ sign, encrypt }: PublicKeys): string {
  return sha256(`${sign}.${encrypt}`);
}

export async function generateKeys(): Promise<PrivateKeys> {
  const generate = async (algorithm: string, crv: string): Promise<unknown> => {
    const { x, d } = await exportJWK(
      (await generateKeyPair(algorithm, { crv, extractable: true })).privateKey,
    );
    return { x, d };
  };
  return v.parse(privateKeys, {
    sign: await generate(SIGNATURE, "Ed25519"),
    encrypt: await generate(KEY_AGREEMENT, "X25519"),
  });
}

export async function loadKeys({ sign, encrypt }: PrivateKeys): Promise<KeyRing> {
  const keys = { sign: sign.x, encrypt: encrypt.x };
  return {
    id: keyId(keys),
    public: keys,
    signingKey: await importSigningKey(sign),
    recipient: { publicKey: encrypt.x, privateKey: await importAgreementKey(encrypt) },
  };
}

/** A key for one handshake. It is never stored, so recorded traffic stays closed to whoever later steals a disk. */
export async function throwawayRecipient(): Promise<Recipient> {
  const { publicKey, privateKey } = await generateKeyPair(KEY_AGREEMENT, { crv: "X25519" });
  return { publicKey: (await exportJWK(publicKey)).x!, privateKey };
}

export function importSigningKey(key: { x: string; d?: string }): Promise<CryptoKey> {
  return importJWK({ kty: "OKP" as const, crv: "Ed25519", ...key }, SIGNATURE);
}

export function importAgreementKey(key: { x: string; d?: string }): Promise<CryptoKey> {
  return importJWK({ kty: "OKP" as const, crv: "X25519", ...key }, KEY_AGREEMENT);
}
