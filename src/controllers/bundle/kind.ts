import type { BundleSpec, BundleStatus } from "../../api/bundle.ts";
import { BUNDLE } from "../../api/kinds.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { KubeObject } from "../../api/object.ts";
import type { OwnerStatus } from "../../api/owner.ts";
import { plural } from "../../api/wording.ts";
import type { UnhealthyObject } from "../../apply/change-set.ts";
import type { BundleOptions, CustomHealthCheck, SecretValues } from "../../apply/context.ts";
import { Budget } from "../../manifest/budget.ts";
import type { Access } from "../owner/clusters.ts";
import { Inputs } from "../runner/inputs.ts";
import { readSecretValues } from "./secret-values.ts";
import { createContent } from "../../apply/content.ts";
import type { ApplyGroup, DesiredState } from "../../apply/desired.ts";
import { breather } from "../owner/breather.ts";
import { expanderOf, inResources } from "../owner/items.ts";
import type {
  ApplyResult,
  KindReconciler,
  KindReconcilerContext,
  OwnerKind,
  Rendering,
} from "../owner/owner-kind.ts";
import { describeProblems, firstProblems } from "../owner/summary.ts";
import { isFailure } from "../runner/conditions.ts";
import type { ConditionValue, Outcome, Pass, Resource } from "../runner/controller.ts";
import { compileHealthCheck } from "./checks.ts";
import { injectedFieldsRemover } from "./injected.ts";
import { type LocatedItem, readSecretItems } from "./sources.ts";

const DIAGNOSIS_INTERVAL_MS = 10_000;

export const bundles: OwnerKind<BundleSpec, BundleStatus> = {
  kind: BUNDLE,
  groupsByNamespace: false,
  isTenants: ({ namespace }, agentNamespace) => namespace !== agentNamespace,
  readsSources: ({ spec }) => Boolean(spec.secretRefs?.length),
  open: (context) => new BundleReconciler(context),
};

function getDefaultNamespace({ spec, metadata }: Resource<BundleSpec>): string {
  return spec.targetNamespace ?? metadata.namespace!;
}

class BundleReconciler implements KindReconciler<BundleSpec, BundleStatus> {
  readonly #agentNamespace: string;
  /** The objects of `healthChecks`. */
  readonly #checkedObjects: Inputs;

  constructor({ environment, wake }: KindReconcilerContext) {
    this.#agentNamespace = environment.namespace;
    this.#checkedObjects = new Inputs(wake);
  }

  /** One bad document stalls the whole Bundle: applying the rest of a broken set helps nobody. */
  async render(rendering: Rendering<BundleSpec>): Promise<DesiredState> {
    const { resource, budget } = rendering;
    const { spec, metadata: { namespace, annotations } } = resource;
    // A delivery's parts are the agent's own record, which the hub's ServiceAccount has no need to read.
    const isDelivery = namespace === this.#agentNamespace && annotations?.[ANNOTATION.scope] !== undefined;
    const names = (spec.secretRefs ?? []).map(({ name }) => name);
    const items: LocatedItem[] = [
      ...(spec.resources ?? []).map((item, index) => ({ item, locate: inResources(index) })),
      ...await readSecretItems(names, namespace!, isDelivery ? rendering.agentReader : rendering.reader),
    ];
    const scope = await rendering.scope({ needsCluster: items.some(({ item }) => item.template) });

    const breathe = breather();
    const expanded: { object: KubeObject; sensitive: boolean }[] = [];
    for (const { item, locate, secret = false } of items) {
      const { expand, sensitive } = await expanderOf(item, locate, spec, budget);
      await breathe();
      for (const object of expand(scope)) {
        expanded.push({ object, sensitive: sensitive || secret });
        await breathe();
      }
    }
    const withoutInjected = await injectedFieldsRemover(
      expanded.map(({ object }) => object),
      rendering.targetReader,
    );
    const group: ApplyGroup = { key: "", objects: [], failures: [] };
    for (const { object, sensitive } of expanded) {
      const content = createContent(withoutInjected(object), { sensitive, isInBundle: true });
      group.objects.push({ content, namespace: object.metadata.namespace ?? getDefaultNamespace(resource) });
      await breathe();
    }
    return { groups: [group], failures: [], isKnownEmpty: () => false };
  }

  /** Throws for a health check that does not compile, which so stalls the Bundle before it writes. */
  async createBundleOptions(
    resource: Resource<BundleSpec, BundleStatus>,
    access: Access,
    pass: Pass,
  ): Promise<BundleOptions> {
    const { spec, metadata, status } = resource;
    const { watches, client } = access.target;
    const budget = new Budget();
    const healthChecks = await this.#checkedObjects.read((createReader) => {
      const reader = createReader(watches, client);
      return Promise.all((spec.healthChecks ?? []).map(async (check, index): Promise<CustomHealthCheck> => {
        const { apiVersion, kind, name, namespace = getDefaultNamespace(resource) } = check;
        // Reading the object reports a failure of discovery.
        const type = await client.discovery.find(check).catch(() => undefined);
        const ref = { apiVersion, kind, name, namespace: type?.namespaced === false ? undefined : namespace };
        if (type) await reader.watch(ref);
        return { ref, evaluate: await compileHealthCheck(check, index, budget) };
      }));
    });
    let secretValues: Promise<SecretValues> | undefined;
    return {
      generation: metadata.generation,
      isPrivileged: metadata.namespace === this.#agentNamespace,
      rollbackId: spec.rollbackId,
      status,
      healthChecks,
      refreshesDiagnoses: pass.due || pass.full,
      readSecretValues: () =>
        secretValues ??= readSecretValues(resource, access, pass.client, this.#agentNamespace),
    };
  }

  computeStatus(applied: Outcome<OwnerStatus>, { changeSet }: ApplyResult): Outcome<BundleStatus> {
    return addHealth(applied, changeSet.unhealthy);
  }

  close(): void {
    this.#checkedObjects.close();
  }
}

function addHealth(applied: Outcome<OwnerStatus>, unhealthy: UnhealthyObject[]): Outcome<BundleStatus> {
  const failed = unhealthy.filter((object) => object.hasFailed);
  const worst = firstProblems(failed.length > 0 ? failed : unhealthy)?.[0];
  const health: Outcome<BundleStatus> = worst
    ? {
      state: failed.length > 0 ? "stalled" : "progressing",
      reason: failed.length > 0 ? "Unhealthy" : "Progressing",
      message: describeProblems(worst, unhealthy.length),
    }
    : { state: "ready", reason: "Healthy", message: "no object is unhealthy" };
  const isProgressing = unhealthy.length > failed.length;
  const condition = (
    type: string,
    holds: boolean,
    { reason, message }: Pick<Outcome, "reason" | "message">,
  ): ConditionValue => ({
    type,
    status: holds ? "True" : "False",
    reason,
    message,
  });
  // A workload that has failed explains a wait for it better than the wait does.
  const isDecisive = worst &&
    (applied.state === "ready" ||
      (applied.state === "progressing" && failed.length > 0 && applied.reason === "WaitingForBackend"));
  const decisive = isDecisive ? health : applied;
  // A timed pass also repeats the writes that failed, which must keep their backoff.
  const needsTimer = worst && (!isFailure(applied) || applied.watched);
  return {
    ...decisive,
    againAfterMs: needsTimer
      ? Math.min(applied.againAfterMs ?? Infinity, DIAGNOSIS_INTERVAL_MS)
      : applied.againAfterMs,
    status: { ...applied.status, unhealthy: firstProblems(unhealthy) },
    conditions: [
      condition("Applied", applied.state === "ready", applied),
      condition("Healthy", !worst, health),
      condition("Progressing", isProgressing, {
        reason: isProgressing ? "Progressing" : "Settled",
        message: `${plural(unhealthy.length - failed.length, "object")} still progressing`,
      }),
    ],
  };
}
