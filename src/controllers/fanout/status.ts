import type { FanoutStatus } from "../../api/fanout.ts";
import { firstSorted } from "../../api/wording.ts";
import type { GroupStatus } from "../../apply/owner-state.ts";
import { describeProblems, firstProblems, MAX_LISTED_PROBLEMS } from "../owner/summary.ts";

const MOST_NAMESPACES_LISTED = 100;

/** With `incomplete` inputs, no namespace is known to have every object. */
export function namespaceStatus(
  groups: ReadonlyMap<string, GroupStatus>,
  incomplete: boolean,
): Partial<FanoutStatus> {
  const provisioned: string[] = [];
  const failed: string[] = [];
  for (const [namespace, { desiredCount, failures }] of groups) {
    if (failures && namespace) failed.push(namespace);
    else if (desiredCount > 0 && !incomplete) provisioned.push(namespace);
  }
  const failedNamespaces = firstSorted(failed, MAX_LISTED_PROBLEMS).map((namespace) => {
    const failures = groups.get(namespace)!.failures!;
    const first = firstProblems(failures)![0]!;
    return { namespace, reason: first.reason, message: describeProblems(first, failures.length) };
  });
  return {
    namespaces: { provisioned: provisioned.length, failed: failed.length },
    provisionedNamespaces: provisioned.length > 0
      ? firstSorted(provisioned, MOST_NAMESPACES_LISTED)
      : undefined,
    failedNamespaces: failed.length > 0 ? failedNamespaces : undefined,
  };
}
