import * as v from "valibot";
import { described, dnsLabel, dnsSubdomain, rule, text } from "./fields.ts";
import { statusFields } from "./status.ts";

const allowedNamespace = v.strictObject({
  name: described(dnsLabel, "A namespace of this cluster."),
  serviceAccount: described(
    dnsSubdomain,
    "Its Bundles act as this ServiceAccount of the namesake namespace there.",
  ),
});

export const clusterProviderSpec = v.strictObject({
  kubeConfig: v.optional(described(
    v.strictObject({ secretRef: v.strictObject({ name: dnsSubdomain, key: v.optional(text) }) }),
    "A Secret in the agent's namespace; the key defaults to value, then value.yaml. Unset means this cluster.",
  )),
  allowedNamespaces: v.optional(described(
    v.pipe(
      v.array(allowedNamespace),
      v.maxLength(500),
      rule(
        "self.all(a, self.exists_one(b, a.name == b.name))",
        (allowed) => new Set(allowed.map(({ name }) => name)).size === allowed.length,
        "list each namespace once",
      ),
    ),
    "Whose Bundles may use this provider, beside the agent's own, and as whom on its cluster.",
  )),
});

export const clusterProviderStatus = v.object(statusFields);

export type ClusterProviderSpec = v.InferOutput<typeof clusterProviderSpec>;
export type ClusterProviderStatus = v.InferOutput<typeof clusterProviderStatus>;
