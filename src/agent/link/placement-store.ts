/** Reads and writes one Placement's Bundle and Secrets. It changes nothing that lacks the link's mark. */
import { randomBytes } from "node:crypto";
import { ANNOTATION, API_VERSION } from "../../api/names.ts";
import {
  annotationPath,
  describeRef,
  type KubeObject,
  type Labels,
  type ObjectRef,
  refOf,
  SECRET,
} from "../../api/object.ts";
import { DELIVERY_PART_KEY, DELIVERY_PART_TYPE, SCOPE_KEY, type StoredScope } from "../../api/scope.ts";
import type { Chunk, DeliverMessage } from "../../api/wire.ts";
import { FIELD_MANAGER, type KubeClient } from "../../kube/client.ts";
import {
  asDelivered,
  decodeNote,
  type DeliveredBundle,
  DELIVERY_ANNOTATION,
  encodeNote,
  type Note,
  type Origin,
  origin,
  ORIGIN_ANNOTATION,
  PLACEMENT_LABEL,
  type Stamp,
} from "./delivery-format.ts";
import { secretRef } from "./locations.ts";
import { isMarked, mark } from "./marks.ts";
import { markedSecret, parseStored, putSecret } from "./stored.ts";
import type { Tombstone, Tombstones } from "./tombstones.ts";

const NOTE_SUFFIX = ".delivery";

export interface StoredSecret extends Origin {
  name: string;
  uid?: string;
}

export interface Holdings {
  bundle?: DeliveredBundle;
  /** A Bundle of this name exists that no delivery made. */
  foreign: boolean;
  /** Parts and scopes. */
  secrets: StoredSecret[];
  note?: Note;
  /** Its last finished removal. A note is later. */
  tombstone?: Tombstone;
}

export interface BundleContent {
  spec: Record<string, unknown>;
  scope: string;
  stamp: Stamp;
}

/** What each Placement has left in `namespace`, from two lists however many they are. */
export async function readAllHoldings(client: KubeClient, namespace: string): Promise<Map<string, Holdings>> {
  const [bundleList, secretList] = await Promise.all([
    client.list({ apiVersion: API_VERSION, kind: "Bundle", namespace }),
    client.list({ ...SECRET, namespace, labelSelector: PLACEMENT_LABEL, metadataOnly: true }),
  ]);
  const bundles = new Map(bundleList.map((bundle) => [bundle.metadata.name, bundle]));
  const secrets = Map.groupBy(
    secretList.filter(isMarked),
    ({ metadata }) => metadata.labels![PLACEMENT_LABEL]!,
  );
  const names = new Set([
    ...bundleList.filter(isMarked).map(({ metadata }) => metadata.name),
    ...secrets.keys(),
  ]);
  return new Map(
    await Promise.all([...names].map(async (name): Promise<[string, Holdings]> => [
      name,
      await holdingsOf(client, bundles.get(name), secrets.get(name) ?? []),
    ])),
  );
}

/** `secrets` are marked, and without their data. */
async function holdingsOf(
  client: KubeClient,
  object: KubeObject | undefined,
  secrets: KubeObject[],
): Promise<Holdings> {
  const bundle = object && asDelivered(object);
  const noteSecret = secrets.find(({ metadata }) => metadata.name.endsWith(NOTE_SUFFIX));
  return {
    bundle,
    foreign: object !== undefined && !bundle,
    secrets: secrets.flatMap((secret) => {
      const { name, uid, annotations } = secret.metadata;
      const from = parseStored(origin, annotations?.[ORIGIN_ANNOTATION], describeRef(refOf(secret)));
      return from ? [{ ...from, name, uid }] : [];
    }),
    note: noteSecret && decodeNote(await client.get(refOf(noteSecret))),
  };
}

export class PlacementStore {
  readonly bundleRef: ObjectRef;
  readonly #client: KubeClient;
  readonly #namespace: string;
  readonly #name: string;
  readonly #labels: Labels;
  readonly #noteRef: ObjectRef;
  readonly #tombstones: Tombstones;

  constructor(client: KubeClient, namespace: string, name: string, tombstones: Tombstones) {
    this.#client = client;
    this.#tombstones = tombstones;
    this.#namespace = namespace;
    this.#name = name;
    this.#labels = { [PLACEMENT_LABEL]: name };
    this.#noteRef = secretRef(namespace, name + NOTE_SUFFIX);
    this.bundleRef = { apiVersion: API_VERSION, kind: "Bundle", namespace, name };
  }

  async read(): Promise<Holdings> {
    const labelSelector = `${PLACEMENT_LABEL}=${this.#name}`;
    const [object, listed] = await Promise.all([
      this.#client.get(this.bundleRef),
      this.#client.list({ ...this.#noteRef, labelSelector, metadataOnly: true }),
    ]);
    const holdings = await holdingsOf(this.#client, object, listed.filter(isMarked));
    return { ...holdings, tombstone: this.#tombstones.of(this.#name) };
  }

  addPart({ id, data }: Chunk, from: Origin): Promise<StoredSecret> {
    return this.#addSecret("part", DELIVERY_PART_TYPE, { [DELIVERY_PART_KEY]: data }, { ...from, chunk: id });
  }

  addScope({ cluster, secrets }: DeliverMessage, from: Origin): Promise<StoredSecret> {
    const scope: StoredScope = { version: 1, cluster, secrets };
    return this.#addSecret("scope", "Opaque", { [SCOPE_KEY]: scope }, from);
  }

  /** The one write that switches a delivery. It fails if the Bundle is no longer `replaces`. */
  async writeBundle(
    { spec, scope, stamp }: BundleContent,
    replaces?: DeliveredBundle,
  ): Promise<DeliveredBundle> {
    const annotations = {
      ...mark(this.bundleRef),
      [DELIVERY_ANNOTATION]: JSON.stringify(stamp),
      [ANNOTATION.scope]: scope,
      // A change of values alone leaves the generation as it was. The echo of this tells that status has caught up.
      [ANNOTATION.reconcileAt]: scope,
    };
    if (replaces) {
      const edits = Object.entries(annotations).map(([key, value]) => ({ path: annotationPath(key), value }));
      return await this.#edit(replaces, [{ path: "/spec", value: spec }, ...edits]);
    }
    const { apiVersion, kind, name } = this.bundleRef;
    const body = { apiVersion, kind, metadata: { name, labels: this.#labels, annotations }, spec };
    return await this.#write("POST", "", { body });
  }

  setSpecField(bundle: DeliveredBundle, field: string, value: unknown): Promise<DeliveredBundle> {
    return this.#edit(bundle, [{ path: `/spec/${field}`, value }]);
  }

  /** Whether it is gone, and not held by someone's finalizer. */
  deleteBundle({ uid }: DeliveredBundle): Promise<boolean> {
    return this.#client.delete(this.bundleRef, { uid });
  }

  async deleteSecrets(secrets: readonly StoredSecret[]): Promise<void> {
    await Promise.all(
      secrets.map(({ name, uid }) => this.#client.delete(secretRef(this.#namespace, name), { uid })),
    );
  }

  writeNote(content: Note): Promise<void> {
    return putSecret(this.#client, this.#noteRef, { data: encodeNote(content), labels: this.#labels });
  }

  async addTombstone(hub: string, removed: number): Promise<Tombstone> {
    const tombstone = { placement: this.#name, hub, removed };
    await this.#tombstones.add(tombstone);
    return tombstone;
  }

  async deleteNote(): Promise<void> {
    const secret = await this.#client.get(this.#noteRef, { metadataOnly: true });
    if (secret && isMarked(secret)) await this.#client.delete(this.#noteRef, { uid: secret.metadata.uid });
  }

  /** The name is random: a digest in it would let a reader of the Bundle test guesses at a secret. */
  async #addSecret(
    role: string,
    type: string,
    data: Record<string, unknown>,
    from: Origin,
  ): Promise<StoredSecret> {
    const ref = secretRef(this.#namespace, `${this.#name}.${role}-${randomBytes(6).toString("hex")}`);
    const annotations = { [ORIGIN_ANNOTATION]: JSON.stringify(from) };
    const secret = markedSecret(ref, { data, labels: this.#labels, annotations });
    const { metadata } = await this.#client.create({ ...secret, type, immutable: true });
    return { ...from, name: ref.name, uid: metadata.uid };
  }

  #edit(bundle: DeliveredBundle, edits: { path: string; value: unknown }[]): Promise<DeliveredBundle> {
    const body = [
      { op: "test", path: "/metadata/uid", value: bundle.uid },
      { op: "test", path: annotationPath(DELIVERY_ANNOTATION), value: bundle.stampText },
      ...edits.map((edit) => ({ op: "add", ...edit })),
    ];
    return this.#write("PATCH", `/${this.#name}`, { body, contentType: "application/json-patch+json" });
  }

  /** Strict, so that an outdated CRD refuses a field where it would otherwise drop it. */
  async #write(
    method: string,
    rest: string,
    options: { body: unknown; contentType?: string },
  ): Promise<DeliveredBundle> {
    const path = `/apis/${API_VERSION}/namespaces/${this.#namespace}/bundles${rest}`;
    const query = { fieldManager: FIELD_MANAGER, fieldValidation: "Strict" };
    return asDelivered(await this.#client.request<KubeObject>(method, path, { ...options, query }))!;
  }
}
