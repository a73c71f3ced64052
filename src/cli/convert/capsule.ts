/** Capsule's TenantResource and GlobalTenantResource. */
import * as v from "valibot";
import { dnsLabel, dnsSubdomain } from "../../api/fields.ts";
import { CLUSTER_FANOUT, FANOUT } from "../../api/kinds.ts";
import type { LabelSelector } from "../../api/selector.ts";
import { matchesSelector } from "../../manifest/selector.ts";
import { takeResources } from "./capsule-items.ts";
import {
  type Context,
  type Conversion,
  mergePatch,
  TAKE_OVER,
  takeResyncPeriod,
  takeSelector,
} from "./converter.ts";
import type { Field } from "./field.ts";

/** On a namespace, and on a Tenant: the tenant's name. */
const TENANT_LABEL = "capsule.clastix.io/tenant";
const NAME_LABEL = "kubernetes.io/metadata.name";
const NEEDS_FLAG = `start the agent with --tenant-label ${TENANT_LABEL}`;

export function fromTenantResource(root: Field, context: Context): Conversion | undefined {
  const spec = root.at("spec");
  root.at("kind").check(NEEDS_FLAG);
  const serviceAccount = spec.at("serviceAccount").take(v.strictObject({ name: dnsSubdomain }));
  if (!serviceAccount) {
    spec.at("serviceAccount").check(
      "a Fanout acts as its namespace's ServiceAccount default: give that rights over the objects, or name another",
    );
  }
  const common = takeCommon(spec, false);
  return common &&
    { kind: FANOUT, spec: { allNamespaces: true, serviceAccount, ...common }, ...steps(context) };
}

export function fromGlobalTenantResource(root: Field, context: Context): Conversion | undefined {
  const spec = root.at("spec");
  if ((spec.at("scope").take(v.string()) ?? "Namespace") !== "Namespace") {
    return spec.at("scope").drop(
      "not converted: a fan-out works by namespace; use a Bundle, with forEach over a lookup",
    );
  }
  const selector = namespacesOfTenants(spec.at("tenantSelector"), context);
  const common = selector && takeCommon(spec, true);
  if (!common) return undefined;
  if (JSON.stringify(common).includes("${{ tenant.name }}")) root.at("kind").check(NEEDS_FLAG);
  const serviceAccount = spec.at("serviceAccount").take(
    v.strictObject({ name: dnsSubdomain, namespace: dnsLabel }),
  );
  return {
    kind: CLUSTER_FANOUT,
    spec: { namespaceSelectors: [selector], serviceAccount, ...common },
    ...steps(context),
  };
}

/** Capsule selects Tenants by their labels, and Farspoke namespaces by theirs. */
function namespacesOfTenants(field: Field, context: Context): LabelSelector | undefined {
  const ofAnyTenant = { key: TENANT_LABEL, operator: "Exists" } as const;
  const selector = takeSelector(field) ?? "everything";
  if (selector === "everything") return { matchExpressions: [ofAnyTenant] };

  const requirements = [
    ...Object.entries(selector.matchLabels ?? {}).map(([key, value]) => ({
      key,
      operator: "In" as const,
      values: [value],
    })),
    ...selector.matchExpressions ?? [],
  ];
  if (requirements.every(({ key }) => key === NAME_LABEL)) {
    return { matchExpressions: [ofAnyTenant, ...requirements.map((one) => ({ ...one, key: TENANT_LABEL }))] };
  }
  const values = context.objects("Tenant.capsule.clastix.io")
    .filter(({ metadata: { name, labels } }) => matchesSelector(selector, { ...labels, [NAME_LABEL]: name }))
    .map(({ metadata }) => metadata.name).sort();
  if (values.length === 0) {
    return field.drop(
      "not converted: no Tenant of the input matches; add the output of `kubectl get tenants -o yaml`",
    );
  }
  field.check("became the names of the Tenants that match now; add later ones to the list");
  return { matchExpressions: [{ key: TENANT_LABEL, operator: "In", values }] };
}

function takeCommon(spec: Field, global: boolean): object | undefined {
  const items = takeResources(spec.at("resources"), global);
  if (items.resources.length === 0) {
    return spec.at("resources").drop("not converted: no item can be carried over");
  }
  const keeps = spec.at("pruningOnDelete").take(v.boolean()) === false;
  const shares = spec.at("settings", "adopt").take(v.boolean());
  if (shares) {
    spec.at("settings", "adopt").check("became adopt: Share, so objects that exist now are never deleted");
  }
  spec.at("settings", "force").take(v.boolean());
  return {
    ...items,
    dependsOn: spec.at("dependsOn").take(v.array(v.strictObject({ name: dnsSubdomain }))),
    suspend: spec.at("cordoned").take(v.boolean()) || undefined,
    resyncPeriod: takeResyncPeriod(spec.at("resyncPeriod")),
    ...(keeps && { prune: false, deletionPolicy: "Orphan" }),
    ...TAKE_OVER,
    ...(shares && { adopt: "Share" }),
  };
}

/** The old resource goes first: while it exists, Capsule's webhook refuses writes to its objects. */
function steps({ old }: Context): Pick<Conversion, "before" | "after"> {
  return {
    before: [
      {
        purpose: "Have Capsule keep the objects",
        command: mergePatch(old, { spec: { pruningOnDelete: false } }),
      },
      { purpose: "Delete the old resource", command: `kubectl delete ${old} --cascade=orphan` },
    ],
    after: [],
  };
}
