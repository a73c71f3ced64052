import { Buffer } from "node:buffer";
import type { ClusterProviderSpec } from "../../api/cluster-provider.ts";
import { describeRef, type KubeObject, SECRET } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Admission, KubeconfigPolicy } from "../../kube/kubeconfig/policy.ts";
import { admitKubeconfig } from "../../kube/kubeconfig/policy.ts";

const DEFAULT_KEYS = ["value", "value.yaml"];

type SecretRef = NonNullable<ClusterProviderSpec["kubeConfig"]>["secretRef"];

/** Reads a provider's kubeconfig and judges it as untrusted. */
export async function admitSecret(
  client: KubeClient,
  namespace: string,
  { name, key }: SecretRef,
  policy: KubeconfigPolicy,
): Promise<Admission> {
  const ref = { ...SECRET, namespace, name };
  const secret = await client.get<KubeObject & { data?: Record<string, string> }>(ref);
  if (!secret) {
    return {
      valid: false,
      reason: "KubeConfigSecretNotFound",
      message: `${describeRef(ref)} does not exist`,
    };
  }
  const data = new Map(Object.entries(secret.data ?? {}));
  const keys = key ? [key] : DEFAULT_KEYS;
  const found = keys.find((candidate) => data.has(candidate));
  if (!found) {
    const message = `${describeRef(ref)} has no key ${keys.join(" or ")}`;
    return { valid: false, reason: "KubeConfigKeyNotFound", message };
  }
  const admission = admitKubeconfig(Buffer.from(data.get(found) ?? "", "base64"), {
    ...policy,
    untrusted: true,
  });
  return admission.valid
    ? admission
    : { ...admission, message: `${describeRef(ref)}, key ${found}: ${admission.message}` };
}
