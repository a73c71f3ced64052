/** The user: makes the cluster and the hub say what the model's world says, and keeps trying through faults. */
import { isDeepStrictEqual } from "node:util";
import { HubRefusal } from "../../src/cli/fleet/client.ts";
import { waitUntil } from "../support/wait-until.ts";
import type { ClusterInput, PlacementInput } from "../support/hub.ts";
import { object, secret, serviceAccount } from "../support/objects.ts";
import { type LiveObject, namespace } from "../support/site.ts";
import { documentsOf } from "./documents.ts";
import { APPS, HOME, PLANTED, SYSTEM, TENANT, TENANT_LABEL, type World } from "./model.ts";
import type { Random } from "./random.ts";
import type { Rig } from "./rig.ts";

const RBAC = "rbac.authorization.k8s.io";
/** Outlasts the slowest restart. */
export const persistently = <T>(act: () => Promise<T>): Promise<T> => waitUntil(act, { timeoutMs: 180_000 });

export class Operator {
  /** The worlds of this round. Each is dated just before it was first sent. */
  worlds: { since: number; world: World }[] = [];
  #published = new Map<string, LiveObject>();
  readonly #spoiled = new Set<string>();

  constructor(private readonly rig: Rig) {}

  get world(): World {
    return this.worlds.at(-1)!.world;
  }

  async prepare(): Promise<void> {
    await this.rig.site.apply(
      namespace(APPS),
      namespace(HOME, { [TENANT_LABEL]: TENANT }),
      serviceAccount(`${HOME}/default`),
      object(`${RBAC}/v1`, "ClusterRoleBinding", "tenant", {
        roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "cluster-admin" },
        subjects: [{ kind: "ServiceAccount", namespace: HOME, name: "default" }],
      }),
    );
  }

  async publish(world: World): Promise<void> {
    this.worlds.push({ since: Date.now(), world });
    const [before, after] = [this.#published, this.#published = documentsOf(world)];
    for (const [key, document] of after) {
      if (!isDeepStrictEqual(document, before.get(key))) await persistently(() => this.#apply(document));
    }
    for (const [key, document] of before) {
      if (!after.has(key)) await persistently(() => this.#delete(document));
    }
  }

  /** Breaks an input until `mend`. The world stays as it is, since a broken input must delete nothing. */
  async spoil(random: Random): Promise<string> {
    const name = random.pick(["required", "local-manifests", "nearby-manifests"]);
    const key = `Secret/${name}`;
    const text = random.pick([
      `stringData: {value: "${PLANTED}`,
      `{apiVersion: v1, kind: Secret, metadata: {name: bad}, stringData: {value: [${PLANTED}]}}`,
      undefined,
    ]);
    this.#spoiled.add(key);
    const deletes = name === "required" || text === undefined;
    await persistently(() =>
      deletes
        ? this.#delete(this.#published.get(key)!)
        : this.#apply(secret(`${SYSTEM}/${name}`, { "secret.yaml": text }))
    );
    return `${name} is ${deletes ? "deleted" : "malformed"}`;
  }

  async mend(): Promise<void> {
    for (const key of this.#spoiled) await persistently(() => this.#apply(this.#published.get(key)!));
    this.#spoiled.clear();
  }

  /** Does the namespace controller's job on the terminating namespaces, and starts the next round's worlds. */
  async beginRound(): Promise<string[]> {
    const { client } = this.rig.site;
    const world = structuredClone(this.world);
    const swept = Object.keys(world.namespaces).filter((name) => world.namespaces[name] === "Terminating");
    for (const name of swept) {
      const path = `/api/v1/namespaces/${name}`;
      for (const resource of ["secrets", "configmaps"]) await client.request("DELETE", `${path}/${resource}`);
      const finalized = { ...await this.rig.site.get(namespace(name)), spec: { finalizers: [] } };
      await client.request("PUT", `${path}/finalize`, { body: finalized });
      delete world.namespaces[name];
    }
    this.worlds = [{ since: 0, world }];
    return swept;
  }

  async #apply(document: LiveObject): Promise<void> {
    const { site, hub } = this.rig;
    if (document.kind === "HubSecret") {
      await hub.call("setSecret", { name: document.metadata.name, value: document.value });
    } else if (["Cluster", "Placement"].includes(document.kind)) {
      await hub.apply(document as ClusterInput | PlacementInput);
    } else await site.apply(document);
  }

  async #delete(document: LiveObject): Promise<void> {
    const { site, hub } = this.rig;
    if (document.kind !== "Placement") return await site.delete(document);
    await hub.call("deletePlacement", { name: document.metadata.name }).catch((error) => {
      if (!(error instanceof HubRefusal && error.reason === "NotFound")) throw error;
    });
  }
}
