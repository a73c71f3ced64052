/** Encryption at rest, under a key that is kept outside the database. */
import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { join } from "node:path";
import type { StateOptions } from "../options.ts";
import { readIfPresent, writePrivateFile } from "../../link/private-file.ts";
import type { Database } from "./schema.ts";

const MIN_KEY_LENGTH = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export class Vault {
  readonly #naming: Uint8Array;
  readonly #sealing: Uint8Array;

  constructor(readonly key: string) {
    const derive = (use: string): Uint8Array => new Uint8Array(hkdfSync("sha256", key, "farspoke", use, 32));
    this.#naming = derive("naming");
    this.#sealing = derive("sealing");
  }

  /** A keyed hash: it tells equal contents apart from unequal ones, and lets nobody test a guess. */
  nameOf(content: string): string {
    return createHmac("sha256", this.#naming).update(content).digest("base64url").slice(0, 22);
  }

  /** What the database keeps to recognise its key. */
  get check(): string {
    return this.nameOf("key check");
  }

  /** AES-256-GCM, bound to `id` so that rows cannot be swapped. */
  seal(id: string, content: Uint8Array): Uint8Array {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#sealing, nonce).setAAD(Buffer.from(id));
    return Buffer.concat([nonce, cipher.update(content), cipher.final(), cipher.getAuthTag()]);
  }

  open(id: string, sealed: Uint8Array): Buffer {
    const cipher = createDecipheriv("aes-256-gcm", this.#sealing, sealed.subarray(0, NONCE_BYTES));
    cipher.setAAD(Buffer.from(id)).setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([cipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]);
  }
}

export function keyPath({ keyFile, stateDir }: StateOptions): string {
  return keyFile ?? join(stateDir, "hub.key");
}

/** The vault of this database. A new database takes the key in `path`, which is made if absent. */
export async function openVault(db: Database, path: string): Promise<Vault> {
  const { key_check: check } = await db.selectFrom("meta").select("key_check").executeTakeFirstOrThrow();
  let key = (await readIfPresent(path))?.trim();
  if (key === undefined && check === null) {
    key = randomBytes(32).toString("base64url");
    await writePrivateFile(path, `${key}\n`, { replace: false });
  }
  const advice = "Give --key-file the key that this database was made with; every replica needs the same.";
  if (key === undefined) throw new Error(`Cannot open the hub's database: ${path} is missing. ${advice}`);
  if (key.length < MIN_KEY_LENGTH) {
    throw new Error(`Cannot use ${path}: a key is at least ${MIN_KEY_LENGTH} random characters.`);
  }
  const vault = new Vault(key);
  if (check === null) await db.updateTable("meta").set({ key_check: vault.check }).execute();
  else if (check !== vault.check) {
    throw new Error(`Cannot open the hub's database: ${path} holds another key. ${advice}`);
  }
  return vault;
}
