import type { CAInjectionSpec } from "../../api/ca-injection.ts";
import { messageOf } from "../../api/logger.ts";
import type { KubeObject } from "../../api/object.ts";
import type { KubeClient, Query } from "../../kube/client.ts";
import type { ConditionValue } from "../runner/controller.ts";

type Service = NonNullable<CAInjectionSpec["service"]>;

interface EndpointSlice extends KubeObject {
  endpoints?: { conditions?: { ready?: boolean } }[] | null;
}

export function slicesOf({ namespace, name }: Service): Query {
  const labelSelector = `kubernetes.io/service-name=${name}`;
  return { apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice", namespace, labelSelector };
}

export async function servingCondition(client: KubeClient, service: Service): Promise<ConditionValue> {
  const type = "Serving";
  const subject = `Service ${service.namespace}/${service.name}`;
  try {
    const slices = await client.list<EndpointSlice>(slicesOf(service));
    // Kubernetes reads an unset `ready` as true.
    return slices.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false))
      ? { type, status: "True", reason: "EndpointsReady", message: `${subject} has a ready endpoint` }
      : { type, status: "False", reason: "NoReadyEndpoints", message: `${subject} has no ready endpoint` };
  } catch (error) {
    return { type, status: "Unknown", reason: "ListFailed", message: messageOf(error) };
  }
}
