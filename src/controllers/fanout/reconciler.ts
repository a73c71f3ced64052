import type { FanoutSpec, FanoutStatus } from "../../api/fanout.ts";
import type { OwnerStatus } from "../../api/owner.ts";
import type { LabelSelector } from "../../api/selector.ts";
import type { ApplyGroup, DesiredState } from "../../apply/desired.ts";
import { classifyError, type Failure, ReconcileError } from "../../apply/failure.ts";
import { inPool } from "../../util/pool.ts";
import { LimitError } from "../../manifest/errors.ts";
import { matchesAnySelector } from "../../manifest/selector.ts";
import { type Breathe, breather } from "../owner/breather.ts";
import type { Namespace, Namespaces } from "../owner/namespaces.ts";
import type { ApplyResult, KindReconciler, KindReconcilerContext, Rendering } from "../owner/owner-kind.ts";
import type { Outcome } from "../runner/controller.ts";
import { type Giver, giverOf } from "./items.ts";
import { namespaceStatus } from "./status.ts";

/** A ClusterFanout, or with `tenantLabel` a Fanout: the same objects for each selected namespace. */
export class FanoutReconciler implements KindReconciler<FanoutSpec, FanoutStatus> {
  readonly #context: KindReconcilerContext;
  readonly #tenantLabel?: string;
  #following?: { namespaces: Namespaces; stop(): void };
  /** Which namespaces the last pass chose. */
  #choice?: { tenant?: string; selectors?: LabelSelector[] };
  /** The namespaces whose tenant decides whether the resource may run at all. */
  #readFrom = new Set<string>();

  constructor(context: KindReconcilerContext, tenantLabel?: string) {
    this.#context = context;
    this.#tenantLabel = tenantLabel;
  }

  async render(rendering: Rendering<FanoutSpec>): Promise<DesiredState> {
    const { resource: { spec }, target, only } = rendering;
    const active = await this.#follow(target.namespaces).active();
    const tenant = this.#ownTenant(active);
    // `active` goes on changing. A Fanout's own namespace decides its tenant, and so every group.
    const home = tenant === undefined ? [] : [this.#context.ref.namespace!];
    const seen = new Map(home.map((name) => [name, active.get(name)]));
    this.#choice = { tenant, selectors: spec.namespaceSelectors };

    const admit = (namespace: string | undefined, field: string): void => {
      if (tenant === undefined) return;
      if (namespace === undefined) {
        throw new ReconcileError("ClusterScoped", `${field}: a Fanout reads nothing cluster-scoped`);
      }
      this.#readFrom.add(namespace);
      if (this.#tenantOf(active.get(namespace)) !== tenant) {
        throw new ReconcileError(
          "OutsideTenant",
          `${field}: the namespace ${namespace} is not of the tenant ${tenant}`,
        );
      }
    };
    for (const [index, { copy }] of spec.resources.entries()) {
      if (copy?.namespace) admit(copy.namespace, `spec.resources[${index}].copy`);
    }
    const scope = await rendering.scope({
      needsCluster: spec.resources.some(({ template }) => template),
      admit,
    });
    const items: (Giver | Failure)[] = [];
    await inPool(spec.resources.entries(), async ([index, item]) => {
      items[index] = await giverOf(item, index, {
        rendering,
        scope,
        tenantLabel: this.#context.environment.tenantLabel,
      });
    });

    const groups: ApplyGroup[] = [];
    const breathe = breather();
    for (const name of [...only ?? active.keys()]) {
      const namespace = active.get(name);
      seen.set(name, namespace);
      if (!namespace || !this.#selects(namespace)) continue;
      groups.push(await renderGroup(namespace, items, breathe));
    }
    return {
      groups,
      failures: items.filter((item) => typeof item !== "function"),
      // A namespace that is unknown or terminating is left alone.
      isKnownEmpty: (name) => seen.get(name) !== undefined && !this.#selects(seen.get(name)),
      async findOutdatedGroups(names): Promise<ReadonlySet<string>> {
        const changed = await target.namespaces.changedSince(seen, [...home, ...names]);
        return home.some((name) => changed.has(name)) ? names : changed;
      },
    };
  }

  computeStatus(
    applied: Outcome<OwnerStatus>,
    { state, incomplete }: ApplyResult,
  ): Outcome<FanoutStatus> {
    return { ...applied, status: { ...applied.status, ...namespaceStatus(state.groups, incomplete) } };
  }

  close(): void {
    this.#following?.stop();
  }

  #selects(namespace: Namespace | undefined): boolean {
    if (!namespace || !this.#choice) return false;
    const { tenant, selectors } = this.#choice;
    return this.#tenantOf(namespace) === tenant &&
      (!selectors || matchesAnySelector(selectors, namespace.labels));
  }

  #tenantOf(namespace: Namespace | undefined): string | undefined {
    return this.#tenantLabel && (namespace?.labels[this.#tenantLabel] || undefined);
  }

  #ownTenant(active: ReadonlyMap<string, Namespace>): string | undefined {
    if (!this.#tenantLabel) return undefined;
    const own = this.#context.ref.namespace!;
    this.#readFrom = new Set([own]);
    const tenant = this.#tenantOf(active.get(own));
    if (!tenant) {
      throw new ReconcileError("NoTenant", `the namespace ${own} has no label ${this.#tenantLabel}`);
    }
    return tenant;
  }

  #follow(namespaces: Namespaces): Namespaces {
    if (this.#following?.namespaces === namespaces) return namespaces;
    this.#following?.stop();
    const stop = namespaces.listen((name, before, after) => {
      const changesReach = !name ||
        (this.#readFrom.has(name) && this.#tenantOf(before) !== this.#tenantOf(after));
      if (changesReach) this.#context.invalidate();
      else if (this.#selects(before) || this.#selects(after)) {
        this.#context.invalidate(name);
      }
    });
    this.#following = { namespaces, stop };
    return namespaces;
  }
}

async function renderGroup(
  namespace: Namespace,
  items: (Giver | Failure)[],
  breathe: Breathe,
): Promise<ApplyGroup> {
  const group: ApplyGroup = { key: namespace.name, objects: [], failures: [] };
  for (const give of items) {
    try {
      if (typeof give !== "function") continue;
      for (const content of give(namespace)) {
        group.objects.push({ content, namespace: namespace.name });
        await breathe();
      }
    } catch (error) {
      if (error instanceof LimitError) throw error;
      group.failures.push({ object: `Namespace/${namespace.name}`, ...classifyError(error) });
    }
    await breathe();
  }
  return group;
}
