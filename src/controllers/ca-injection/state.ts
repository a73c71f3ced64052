/** What a CAInjection must remember across restarts, in a Secret of the agent's namespace. */
import { Buffer } from "node:buffer";
import * as v from "valibot";
import { isRecord, type KubeObject, type ObjectRef, SECRET } from "../../api/object.ts";
import { digest } from "../../util/digest.ts";
import { ReconcileError } from "../../apply/failure.ts";
import type { KubeClient } from "../../kube/client.ts";

const STATE_TYPE = "farspoke.io/ca-injection";
const STATE_KEY = "state.json";
const OWNER = "farspoke.io/ca-injection";
const VERSION = 1;

const keyAndCertificate = v.strictObject({ cert: v.string(), key: v.string() });

const trusted = v.strictObject({
  pem: v.string(),
  /** When it left the source, in milliseconds since 1970. */
  replacedAt: v.optional(v.number()),
});

const issued = v.strictObject({
  authority: keyAndCertificate,
  serving: keyAndCertificate,
  hosts: v.array(v.string()),
  validityMs: v.number(),
  rotateAt: v.optional(v.string()),
  /** Since when every target has trusted `authority`. */
  trustedAt: v.optional(v.number()),
});

const state = v.strictObject({
  version: v.literal(VERSION),
  /** The UID of the CAInjection CRD. Under another, a missing CAInjection was uninstalled, not deleted. */
  crdUid: v.optional(v.string()),
  trusted: v.array(trusted),
  /** As `Kind/name`: where the annotation must come off again. */
  targets: v.array(v.string()),
  issued: v.optional(issued),
});

export type State = v.InferOutput<typeof state>;
export type Trusted = v.InferOutput<typeof trusted>;
export type Issued = v.InferOutput<typeof issued>;

/** The state in memory is the truth while it has changes that could not be saved. */
export class StateStore {
  readonly ref: ObjectRef;
  readonly #owner: string;
  #state?: State;
  #saved?: string;

  constructor(namespace: string, owner: string) {
    const hash = digest(owner).slice(0, 10);
    const name = `ca-injection-${owner.slice(0, 200).replace(/[.-]+$/, "")}-${hash}`;
    this.ref = { ...SECRET, namespace, name };
    this.#owner = owner;
  }

  /** Change what this gives, then `save`. */
  async load(client: KubeClient, { reread }: { reread: boolean }): Promise<State> {
    if (this.#state && !reread) return this.#state;
    const secret = await client.get(this.ref);
    const unsaved = JSON.stringify(this.#state) !== this.#saved;
    const stored = secret && this.#parse(secret);
    this.#saved = JSON.stringify(stored);
    return this.#state = (unsaved ? this.#state : stored ?? this.#state) ??
      { version: VERSION, trusted: [], targets: [] };
  }

  async save(client: KubeClient): Promise<void> {
    const json = JSON.stringify(this.#state);
    if (json === this.#saved) return;
    const { namespace, name } = this.ref;
    await client.apply({
      ...SECRET,
      metadata: { namespace, name, annotations: { [OWNER]: this.#owner } },
      type: STATE_TYPE,
      data: { [STATE_KEY]: Buffer.from(json).toString("base64") },
    }, { force: true, metadataOnly: true });
    this.#saved = json;
  }

  async delete(client: KubeClient): Promise<void> {
    if (this.#saved) await client.delete(this.ref);
    this.#state = this.#saved = undefined;
  }

  #parse(secret: KubeObject): State {
    const where = `Secret ${this.ref.namespace}/${this.ref.name}`;
    let value: unknown;
    try {
      value = JSON.parse(
        Buffer.from((secret.data as Record<string, string>)[STATE_KEY]!, "base64").toString(),
      );
    } catch { /* Refused below. */ }
    if (isRecord(value) && Number(value.version) > VERSION) {
      throw new ReconcileError("StateTooNew", `${where} was written by a newer Farspoke: upgrade this agent`);
    }
    const parsed = v.safeParse(state, value);
    if (parsed.success && secret.type === STATE_TYPE) return parsed.output;
    throw new ReconcileError("StateInvalid", `${where} is damaged: delete it to start afresh`);
  }
}

/** The CAInjections that have state, including any that was deleted while no agent ran. */
export async function namesWithState(client: KubeClient, namespace: string): Promise<string[]> {
  const secrets = await client.list({
    ...SECRET,
    namespace,
    fieldSelector: `type=${STATE_TYPE}`,
    metadataOnly: true,
  });
  return secrets.flatMap(({ metadata }) => metadata.annotations?.[OWNER] ?? []);
}
