import * as v from "valibot";
import { bundleFields } from "../../api/bundle.ts";
import type { DeliverMessage } from "../../api/wire.ts";
import { LinkError } from "../../link/error.ts";
import { fieldOf } from "../../link/read.ts";
import { VERSION } from "../../version.ts";
import type { ServiceAccountName } from "./settings.ts";

const placedFields = v.strictObject(bundleFields);

export function tooOld(field: string): LinkError {
  return new LinkError(
    "AgentTooOld",
    `This agent (${VERSION}) does not understand the field ${field}: upgrade it`,
  );
}

export function isCeiling(
  account: { name: string; namespace?: string } | undefined,
  ceiling: ServiceAccountName,
  namespace: string,
): boolean {
  return account?.name === ceiling.name && (account.namespace ?? namespace) === ceiling.namespace;
}

/** A delivery's Bundle spec, but for its parts. Throws a `LinkError` for one that this agent must refuse. */
export function bundleSpecOf(
  delivery: DeliverMessage,
  { namespace, ceiling }: { namespace: string; ceiling?: ServiceAccountName },
): Record<string, unknown> {
  const parsed = v.safeParse(placedFields, delivery.spec);
  if (!parsed.success) throw tooOld(`spec.${fieldOf(parsed.issues)}`);
  const { serviceAccount, targetNamespace = "default" } = parsed.output;
  if (ceiling && serviceAccount && !isCeiling(serviceAccount, ceiling, namespace)) {
    throw new LinkError(
      "ServiceAccountNotAllowed",
      `This agent applies deliveries only as ${ceiling.namespace}/${ceiling.name} (--hub-service-account): ` +
        "take serviceAccount out of the Placement",
    );
  }
  return { ...parsed.output, targetNamespace, serviceAccount: ceiling ?? serviceAccount };
}
