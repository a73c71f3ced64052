import * as v from "valibot";
import { caInjectionSpec } from "../../api/ca-injection.ts";
import { CA_INJECTION } from "../../api/kinds.ts";
import { groupKindOf, type KubeObject } from "../../api/object.ts";
import { byText } from "../../api/sorting.ts";
import { KindNotFoundError } from "../../kube/errors.ts";
import { hooksOf, leaveToInjector } from "../ca-injection/targets.ts";
import type { Reader } from "../runner/inputs.ts";

/** Gives a function that takes out of one of `objects` what a CAInjection, live or among them, will write. */
export async function injectedFieldsRemover(
  objects: KubeObject[],
  reader: Reader,
): Promise<(object: KubeObject) => KubeObject> {
  if (!objects.some((object) => hooksOf(object).length > 0)) return (object) => object;
  const { apiVersion, kind } = CA_INJECTION;
  const live = await reader.list({ apiVersion, kind }).catch((error: unknown) => {
    // A provider's cluster need not run Farspoke.
    if (error instanceof KindNotFoundError) return [];
    throw error;
  });
  const oldestFirst = live.sort(byText(({ metadata }) => metadata.creationTimestamp!));
  const bundled = objects.filter((object) => groupKindOf(object) === groupKindOf(CA_INJECTION));
  const byName = new Map([...oldestFirst, ...bundled].map(({ metadata, spec }) => [metadata.name, spec]));
  const specs = [...byName.values()].map((spec) => v.safeParse(caInjectionSpec, spec))
    .flatMap((parsed) => parsed.success ? parsed.output : []);
  return (object) => leaveToInjector(object, specs);
}
