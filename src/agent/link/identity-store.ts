/** The identity, kept twice: in the state directory, and in a Secret for standbys and new pods. */
import { mkdir, readFile } from "node:fs/promises";
import * as v from "valibot";
import { messageOf } from "../../api/logger.ts";
import { describeRef } from "../../api/object.ts";
import { bytes32, natural, publicKeys } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { readClusterUid } from "../../kube/cluster-uid.ts";
import { hasCode, safeMessageOf } from "../../kube/errors.ts";
import { privateKeys } from "../../link/keys.ts";
import { writePrivateFile } from "../../link/private-file.ts";
import { identityFile, identitySecret } from "./locations.ts";
import type { HubLinkOptions } from "./options.ts";
import type { Problems } from "./problems.ts";
import { parseStored, putSecret, readSecretKey } from "./stored.ts";

const SECRET_KEY = "identity.json";

const membership = { keys: privateKeys, hub: publicKeys, url: v.string(), ca: v.optional(v.string()) };

const storedIdentity = v.strictObject({
  version: v.literal(1),
  /** Counts enrolments, so that the later of two copies wins. */
  generation: natural,
  /** The UID of `kube-system` on the cluster that it belongs to, once one could be read. */
  clusterUid: v.optional(v.string()),
  enrolled: v.optional(v.strictObject({ ...membership, cluster: v.string() })),
  /** An enrolment that no hub has confirmed yet. Only this holds a token's secret. */
  joining: v.optional(v.strictObject({ ...membership, secret: v.string(), token: bytes32 })),
  /** The digests of tokens already used. */
  spentTokens: v.array(bytes32),
});
export type StoredIdentity = v.InferOutput<typeof storedIdentity>;

export interface Found {
  /** Of the cluster that the agent is on now. */
  clusterUid?: string;
  /** The later of the copies that are not another cluster's. */
  own?: StoredIdentity;
  /** A copy that is another cluster's and stands in the way, and where it is. */
  foreign?: { identity: StoredIdentity; place: string };
}

export class IdentityStore {
  readonly #options: HubLinkOptions;
  readonly #client: KubeClient | undefined;
  readonly #problems: Problems;
  /** What each place is known to hold, as JSON. */
  readonly #held: { file?: string; mirror?: string } = {};

  constructor(options: HubLinkOptions, client: KubeClient | undefined, problems: Problems) {
    this.#options = options;
    this.#client = client;
    this.#problems = problems;
  }

  /** A damaged copy counts as absent; an unreadable Secret throws, since it may hold the only one. */
  async load(): Promise<Found> {
    const path = identityFile(this.#options.stateDir);
    const file = parseStored(storedIdentity, await readFile(path, "utf8").catch(() => undefined), path);
    const ref = identitySecret(this.#options.namespace);
    const secret = await this.#client?.get(ref);
    const mirror = readSecretKey(storedIdentity, secret, SECRET_KEY);
    this.#held.file = JSON.stringify(file);
    this.#held.mirror = JSON.stringify(mirror);
    const clusterUid = this.#client && await readClusterUid(this.#client).catch((error) => {
      if (hasCode(error, 403) && !file?.clusterUid && !mirror?.clusterUid) return undefined;
      throw error;
    });
    const isForeign = (copy: StoredIdentity): boolean =>
      !!clusterUid && (copy.clusterUid ?? clusterUid) !== clusterUid;
    const [own] = [mirror, file].filter((copy) => copy !== undefined).filter((copy) => !isForeign(copy))
      .sort((a, b) => b.generation - a.generation);
    if (file && isForeign(file)) return { clusterUid, own, foreign: { identity: file, place: path } };
    return {
      clusterUid,
      own,
      foreign: mirror && !own ? { identity: mirror, place: describeRef(ref) } : undefined,
    };
  }

  /** Writes wherever it differs. Throws if neither place holds it. */
  async save(identity: StoredIdentity): Promise<void> {
    const { stateDir, namespace } = this.#options;
    const text = JSON.stringify(v.parse(storedIdentity, identity));
    const failures: string[] = [];
    if (this.#held.file !== text) {
      await mkdir(stateDir, { recursive: true, mode: 0o700 })
        .then(() => writePrivateFile(identityFile(stateDir), text, { replace: true }))
        .then(() => this.#held.file = text)
        .catch((error) => failures.push(`${stateDir}: ${messageOf(error).replace(/, \w+ '.*/, "")}`));
    }
    if (this.#client && this.#held.mirror !== text) {
      await putSecret(this.#client, identitySecret(namespace), { data: { [SECRET_KEY]: JSON.parse(text) } })
        .then(() => this.#held.mirror = text)
        .catch((error) => failures.push(`its Secret: ${safeMessageOf(error)}`));
    }
    const message = `Cannot save the agent's identity in ${failures.join("; nor in ")}`;
    this.#problems.set("identity", failures.length ? { reason: "IdentityNotSaved", message } : undefined);
    if (this.#held.file !== text && this.#held.mirror !== text) throw new Error(message);
  }
}
