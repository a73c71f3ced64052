/** Renders what the engine did, and how things stand, for status and the journal. */
import { describeRef } from "../../api/object.ts";
import type { OwnerStatus } from "../../api/owner.ts";
import type { Occurrence } from "../../api/report.ts";
import { byText } from "../../api/sorting.ts";
import { plural, someOf } from "../../api/wording.ts";
import { type Failure, isTransient } from "../../apply/failure.ts";
import type { OwnerState } from "../../apply/owner-state.ts";
import type { Change } from "../../apply/change-set.ts";
import { shorten } from "../runner/conditions.ts";
import type { Outcome } from "../runner/controller.ts";

export const MAX_LISTED_PROBLEMS = 25;
const MAX_REMARK_COUNT = 3;
const MOST_OBJECTS_NAMED = 5;

export function nameSome(names: string[]): string {
  return someOf(names, MOST_OBJECTS_NAMED);
}

/** The first problems in a fixed order, so that a status does not change by chance. */
export function firstProblems(problems: Failure[]): Failure[] | undefined {
  if (problems.length === 0) return undefined;
  return problems.toSorted(byText(({ object }) => object))
    .slice(0, MAX_LISTED_PROBLEMS)
    .map(({ object, reason, message }) => ({ object, reason, message: shorten(message) }));
}

export function describeProblems(first: Failure, count: number): string {
  return `${first.object}: ${first.message}${count > 1 ? ` (and ${count - 1} more)` : ""}`;
}

/** Renders the changes of a reconcile as Events for the journal: one for each action and hook event. */
export function renderChanges(changes: Change[]): Omit<Occurrence, "resource">[] {
  return [...Map.groupBy(changes, ({ action, hookEvent }) => `${action} ${hookEvent}`).values()].map(
    (group) => {
      const { action, hookEvent } = group[0]!;
      const objects = nameSome(group.map(({ ref }) => describeRef(ref)));
      return {
        type: "Normal",
        reason: action,
        message: `${action} ${objects}${hookEvent ? ` (${hookEvent})` : ""}`,
      };
    },
  );
}

/** Renders the status of all groups. `inputFailures` are those that concern no single group. */
export function renderOutcome(
  { groups, subscriptions }: OwnerState,
  inputFailures: Failure[],
): Outcome<OwnerStatus> {
  const summary = { desired: 0, applied: 0, failed: 0 };
  const [failures, waits, notes]: [Failure[], Failure[], string[]] = [[], [], []];
  for (const group of groups.values()) {
    summary.desired += group.desiredCount;
    summary.applied += group.desiredCount - group.unappliedCount;
    group.failures?.forEach((failure) => failures.push(failure));
    group.waits?.forEach((wait) => waits.push(wait));
    group.notes?.forEach((note) => notes.push(note));
  }
  summary.failed = failures.length + inputFailures.length;
  const listed = [...firstProblems(inputFailures) ?? [], ...firstProblems(failures) ?? []].slice(
    0,
    MAX_LISTED_PROBLEMS,
  );
  const foreignFields = subscriptions.listForeignFields().sort(
    byText(({ object, manager }) => `${object} ${manager}`),
  );
  const status = {
    summary,
    failures: listed.length > 0 ? listed : undefined,
    foreignFields: foreignFields.length > 0 ? foreignFields.slice(0, MAX_LISTED_PROBLEMS) : undefined,
  };

  const permanent = listed.find((failure) => !isTransient(failure));
  const failure = permanent ?? listed[0];
  if (failure) {
    const message = describeProblems(failure, summary.failed);
    return { state: permanent ? "stalled" : "failed", reason: failure.reason, message, status };
  }
  const wait = firstProblems(waits)?.[0];
  if (wait) {
    return {
      state: "progressing",
      reason: wait.reason,
      message: describeProblems(wait, waits.length),
      status,
    };
  }
  const remarks = [
    ...foreignFields.map(({ object, manager, fields }) =>
      `"${manager}" has set ${fields.join(", ")} in ${object}`
    ),
    ...notes.sort(),
  ];
  const omitted = remarks.length > MAX_REMARK_COUNT ? [`and ${remarks.length - MAX_REMARK_COUNT} more`] : [];
  const message = [
    `${plural(summary.applied, "object")} applied`,
    ...remarks.slice(0, MAX_REMARK_COUNT),
    ...omitted,
  ];
  return { state: "ready", reason: "Applied", message: message.join("; "), status };
}
