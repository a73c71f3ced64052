import * as v from "valibot";
import type { CAInjectionSpec } from "../../api/ca-injection.ts";
import { dnsSubdomain } from "../../api/fields.ts";
import { CA_INJECTION } from "../../api/kinds.ts";
import { findCondition } from "../../api/status.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Resource } from "../runner/controller.ts";

/** The answer to `/readyz?caInjection=NAME`. It comes from the stored status, so a standby gives it too. */
export async function injectionReadiness(
  client: KubeClient,
  name: string,
): Promise<{ ready: boolean; reason: string }> {
  const { apiVersion, kind } = CA_INJECTION;
  let resource: Resource<CAInjectionSpec> | undefined;
  try {
    if (v.is(dnsSubdomain, name)) resource = await client.get({ apiVersion, kind, name });
  } catch {
    return { ready: false, reason: "ReadFailed" };
  }
  if (!resource) return { ready: false, reason: "NotFound" };
  const { metadata, spec, status } = resource;
  if (status?.observedGeneration !== metadata.generation) return { ready: false, reason: "Progressing" };
  for (const type of spec.service ? ["Ready", "Serving"] : ["Ready"]) {
    const condition = findCondition(status, type);
    if (condition?.status !== "True") return { ready: false, reason: condition?.reason ?? "Progressing" };
  }
  return { ready: true, reason: "Injected" };
}
