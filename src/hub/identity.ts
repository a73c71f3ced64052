/** The hub's keys, its CA, and the admin's token. */
import { join } from "node:path";
import * as v from "valibot";
import { type HubConfig, hubConfig } from "../api/hub-api.ts";
import { generateKeys, type PrivateKeys } from "../link/keys.ts";
import { createAuthority, type KeyAndCertificate } from "../manifest/certificates.ts";
import { addApiToken, findToken, tokenState } from "./operations/tokens.ts";
import { readIfPresent, writePrivateFile } from "../link/private-file.ts";
import { hubOf, updateHub } from "./store/records.ts";
import type { Store } from "./store/store.ts";

/** A box whose clock was reset, or that was offline for years, must still be able to dial. */
export const VALID_FROM = new Date("1970-01-01T00:00:01Z");
const AUTHORITY_LIFETIME_MS = 30 * 365 * 86_400_000;

export interface Identity {
  keys: PrivateKeys;
  authority: KeyAndCertificate;
}

/** Made once, by whichever replica starts first. */
export async function loadIdentity(store: Store): Promise<Identity> {
  if (!hubOf(store.state).identity) {
    const notAfter = new Date(Date.now() + AUTHORITY_LIFETIME_MS);
    const identity: Identity = {
      keys: await generateKeys(),
      authority: await createAuthority({ commonName: "Farspoke hub CA", notBefore: VALID_FROM, notAfter }),
    };
    await store.write((transaction) => {
      if (!hubOf(transaction.state).identity) {
        updateHub(transaction.state, { identity: transaction.putJson(identity) });
      }
    });
  }
  return await store.blobs.json(hubOf(store.state).identity!);
}

/** Writes `admin.json`. It keeps its token for as long as that is good. */
export async function writeAdminConfig(
  store: Store,
  stateDir: string,
  address: Pick<HubConfig, "url" | "ca">,
): Promise<HubConfig> {
  const path = join(stateDir, "admin.json");
  const stored = v.safeParse(v.pipe(v.string(), v.parseJson(), hubConfig), await readIfPresent(path));
  let token = stored.success ? stored.output.token : "";
  const record = findToken(store, token);
  if (record?.type !== "api" || record.role !== "admin" || tokenState(record, Date.now()) !== "Active") {
    token = await store.write((transaction) =>
      addApiToken(transaction, { name: "admin", role: "admin" }, "hub").secret
    );
  }
  const config: HubConfig = { version: 1, ...address, token };
  await writePrivateFile(path, `${JSON.stringify(config, null, 2)}\n`, { replace: true });
  return config;
}
