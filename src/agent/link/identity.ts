/** Who the agent is to its hub, and the steps of an enrolment. */
import { hostname } from "node:os";
import type { Enrolment, PublicKeys } from "../../api/wire.ts";
import { sha256 } from "../../link/digest.ts";
import { LinkError } from "../../link/error.ts";
import { generateKeys, keyId, type KeyRing, loadKeys } from "../../link/keys.ts";
import { decodeJoinToken, type JoinToken } from "../../link/token.ts";
import type { IdentityStore, StoredIdentity } from "./identity-store.ts";
import type { HubLinkOptions } from "./options.ts";

const MAX_SPENT_TOKENS = 32;

/** All that it takes to address the hub. */
export interface Membership {
  keys: KeyRing;
  hub: PublicKeys;
  url: string;
  ca?: string;
  /** The cluster's name, or the one that it will ask for. */
  name: string;
  /** Present until the hub has confirmed the key. */
  enrolment?: Enrolment;
}

export class Identity {
  readonly #store: IdentityStore;
  readonly #options: HubLinkOptions;
  #stored: StoredIdentity;

  private constructor(store: IdentityStore, options: HubLinkOptions, stored: StoredIdentity) {
    this.#store = store;
    this.#options = options;
    this.#stored = stored;
  }

  /**
   * A new key is saved before any hub sees it, so an enrolment whose answer is lost can be repeated. Only an
   * unused token replaces another cluster's identity, and `replacing` is called first.
   */
  static async open(store: IdentityStore, options: HubLinkOptions, replacing: () => void): Promise<Identity> {
    const { clusterUid, own, foreign } = await store.load();
    if (foreign && !unusedToken(foreign.identity, options)) {
      throw new LinkError(
        "OtherCluster",
        `${foreign.place} belongs to another cluster, or to this one before it was reinstalled. Give each ` +
          "cluster its own --state-dir, or enrol this one with a new --join token (made with --replace to keep the name)",
      );
    }
    if (foreign) replacing();
    const found = own ?? { version: 1, generation: 0, spentTokens: [] };
    // Until the cluster can be read, a token may be meant for one that has taken the enrolled cluster's place.
    const stored = found.enrolled && found.clusterUid && !clusterUid
      ? found
      : await withToken({ ...found, clusterUid: clusterUid ?? found.clusterUid }, options);
    if (!stored.enrolled && !stored.joining) {
      throw new Error("The agent's identity is damaged: start it with a --join token made with --replace");
    }
    await store.save(stored);
    return new Identity(store, options, stored);
  }

  get hubId(): string {
    return keyId((this.#stored.joining ?? this.#stored.enrolled!).hub);
  }

  async membership(): Promise<Membership> {
    const { joining, enrolled } = this.#stored;
    const { keys, hub, url, ca } = joining ?? enrolled!;
    const { name } = this.#options;
    const defaultName = enrolled?.cluster ?? nameOfHost();
    return {
      keys: await loadKeys(keys),
      hub,
      url,
      ca,
      name: joining ? name ?? defaultName : defaultName,
      enrolment: joining && { secret: joining.secret, name, defaultName },
    };
  }

  /** The hub knows this key: the token is erased. Also makes good a copy that could not be saved before. */
  async confirm(cluster: string): Promise<void> {
    const { joining, generation, clusterUid, spentTokens } = this.#stored;
    if (joining) {
      const { secret: _erased, token, ...membership } = joining;
      this.#stored = {
        version: 1,
        generation: generation + 1,
        clusterUid,
        enrolled: { ...membership, cluster },
        spentTokens: [...spentTokens, token].slice(-MAX_SPENT_TOKENS),
      };
      this.#options.log.info("joined the hub", { cluster });
    }
    // A failure shows as a problem, and the key itself is already saved.
    await this.#store.save(this.#stored).catch(() => {});
  }

  /** After the old key was refused for good: whether an unused token is at hand to enrol a new one. */
  async replaceKey(): Promise<boolean> {
    const { joining, enrolled } = this.#stored;
    if (!joining || joining.keys.sign.x !== enrolled?.keys.sign.x) return false;
    const next = { ...this.#stored, joining: { ...joining, keys: await generateKeys() } };
    await this.#store.save(next);
    this.#stored = next;
    return true;
  }
}

function unusedToken({ spentTokens }: StoredIdentity, { join }: HubLinkOptions): JoinToken | undefined {
  const given = join === undefined ? undefined : decodeJoinToken(join);
  return given && !spentTokens.includes(sha256(given.secret)) ? given : undefined;
}

/** The old enrolment stays until a hub confirms the new one, so a wrong token costs nothing. */
async function withToken(stored: StoredIdentity, options: HubLinkOptions): Promise<StoredIdentity> {
  const { enrolled, joining } = stored;
  const given = unusedToken(stored, options);
  if (!given) return enrolled ? { ...stored, joining: undefined } : stored;
  const token = sha256(given.secret);
  if (joining?.token === token) return stored;
  // A key that this hub may know is tried first. Files bring no refusal to fall back from.
  const known = [joining, options.syncDir === undefined ? enrolled : undefined]
    .find((earlier) => earlier && keyId(earlier.hub) === keyId(given.hub));
  return { ...stored, joining: { ...given, token, keys: known?.keys ?? await generateKeys() } };
}

function nameOfHost(): string {
  const label = hostname().toLowerCase().split(".")[0]!.replace(/[^a-z0-9]+/g, "-").slice(0, 63);
  return label.replace(/^-|-$/g, "") || "cluster";
}
