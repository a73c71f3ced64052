/** configbutler.ai's ClusterProvider. */
import * as v from "valibot";
import { dnsLabel, dnsSubdomain, text } from "../../api/fields.ts";
import { CLUSTER_PROVIDER } from "../../api/kinds.ts";
import type { Conversion } from "./converter.ts";
import type { Field } from "./field.ts";

export function fromClusterProvider(root: Field): Conversion | undefined {
  const spec = root.at("spec");
  const [kubeConfig, allowed] = [spec.at("kubeConfig"), spec.at("allowedNamespaces")];
  const secretRef = kubeConfig.at("secretRef").take(
    v.strictObject({ name: dnsSubdomain, key: v.optional(text) }),
  );
  // Leaving it out would point the provider at this cluster.
  if (kubeConfig.value !== undefined && !secretRef) {
    return kubeConfig.drop("not converted: it needs secretRef");
  }
  if (secretRef) kubeConfig.at("secretRef").check("put a copy of this Secret into the agent's namespace");

  const names = allowed.at("names").take(v.array(dnsLabel)) ?? [];
  if (names.length > 0) {
    allowed.at("names").check(
      "their Bundles write to that cluster as its ServiceAccount default; name one with just the rights needed",
    );
  }
  if (allowed.at("selector").value !== undefined) allowed.at("selector").drop("list the namespaces by name");
  for (const field of ["qps", "burst"]) {
    spec.at(field).dropUnlessBlank("the agent slows down when the API server asks it to");
  }
  return {
    kind: CLUSTER_PROVIDER,
    spec: {
      kubeConfig: secretRef && { secretRef },
      allowedNamespaces: names.length > 0
        ? names.map((name) => ({ name, serviceAccount: "default" }))
        : undefined,
    },
    before: [],
    after: [],
  };
}
