/** Follows rollouts until each has a verdict. */
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import type { PlacementDetail } from "../../api/hub-api-views.ts";
import { span } from "../../api/hub-api-wording.ts";
import { messageOf } from "../../api/logger.ts";
import { isRecord } from "../../api/object.ts";
import { plural } from "../../api/wording.ts";
import { EXIT } from "../frame/errors.ts";
import { tableLines } from "../frame/table.ts";
import { note, oneLine, stderr } from "../frame/terminal.ts";
import { because, countsText, stateCell } from "./cells.ts";
import type { HubClient } from "./client.ts";
import { startProgress } from "./progress.ts";

export interface Rollout {
  name: string;
  /** Unset: whichever is the newest when the wait starts. */
  revision?: number;
  deleting?: boolean;
}

interface Verdict {
  good: boolean;
  text: string;
  next?: string;
}

interface Followed extends Rollout {
  seen?: PlacementDetail;
  verdict?: Verdict;
  /** Why the last look failed. */
  trouble?: unknown;
}

/** Sets the exit code to 1 unless every rollout ends well, or reaches a manual stage, in time. */
export async function waitForRollouts(hub: HubClient, rollouts: Rollout[], timeoutMs: number): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  const followed: Followed[] = rollouts.map((rollout) => ({ ...rollout }));
  const progress = startProgress();
  for (let pause = 20;; pause = Math.min(1000, pause * 1.3)) {
    const patience = AbortSignal.timeout(
      Math.ceil(Math.min(60_000, Math.max(5000, deadline - performance.now()))),
    );
    for (const rollout of followed) if (!rollout.verdict) await look(hub, rollout, patience);
    progress.show(followed.flatMap(({ seen }) => seen ?? []));
    const left = deadline - performance.now();
    if (left <= 0 || followed.every(({ verdict }) => verdict)) break;
    await sleep(Math.min(pause, left));
  }
  for (const rollout of followed) {
    if (!rollout.verdict && rollout.trouble) throw rollout.trouble;
    announce(rollout, rollout.verdict ?? timedOut(rollout, timeoutMs));
  }
}

async function look(hub: HubClient, rollout: Followed, signal: AbortSignal): Promise<void> {
  const { HubRefusal } = await import("./client.ts");
  try {
    const seen = rollout.seen = await hub.call("getPlacement", { name: rollout.name }, signal);
    rollout.revision ??= seen.revision;
    rollout.deleting ||= seen.deleting;
    rollout.verdict = seen.revision > rollout.revision
      ? await overtaken(hub, seen, rollout.revision)
      : judge(seen);
    rollout.trouble = undefined;
  } catch (error) {
    if (error instanceof HubRefusal && error.status === 404 && rollout.deleting) {
      rollout.seen = undefined;
      rollout.verdict = { good: true, text: "is removed from every cluster" };
    } else if (error instanceof HubRefusal && error.status < 500) throw error;
    else {
      // A hub may restart in the middle of a long rollout.
      if (!rollout.trouble && !stderr.interactive) note(`${messageOf(error)}; trying again`);
      rollout.trouble = error;
    }
  }
}

function judge(placement: PlacementDetail): Verdict | undefined {
  const { name, revision, phase, message, clusters, deleting } = placement;
  switch (phase) {
    case "Progressing":
    case "Soaking":
      return undefined;
    case "AwaitingPromotion":
      return {
        good: true,
        text: `revision ${revision} waits at a manual stage: ${countsText(clusters)}`,
        next: `Go on with "farspoke rollout promote ${name}".`,
      };
    case "Paused":
      return {
        good: false,
        text: `revision ${revision} is paused: ${message}`,
        next: `Go on with "farspoke rollout resume ${name}".`,
      };
    case "Failed":
      return createFailureVerdict(placement, `revision ${revision} failed: ${message}`);
    case "Complete":
      if (clusters.Failed > 0) {
        return createFailureVerdict(
          placement,
          `revision ${revision} failed on ${plural(clusters.Failed, "cluster")}`,
        );
      }
      if (clusters.Progressing + clusters.Removing > 0 || (deleting && clusters.total === 0)) {
        return undefined;
      }
      return {
        good: true,
        text: deleting
          ? "is removed wherever it can be now"
          : `revision ${revision} is rolled out: ${countsText(clusters)}`,
        next: clusters.total === 0
          ? 'It selects no cluster: compare its selectors with "farspoke get clusters".'
          : clusters.total > clusters.Ready
          ? "The rest catch up when they can."
          : undefined,
      };
  }
}

function createFailureVerdict({ name, problems, spec, revision }: PlacementDetail, text: string): Verdict {
  const subject = problems[0] ? `cluster ${problems[0].cluster}` : `placement ${name}`;
  const undoesItself = isRecord(spec.rollout) && spec.rollout.onFailure === "Rollback";
  const undo = undoesItself || revision === 1 ? "" : `, or go back with "farspoke rollout undo ${name}"`;
  return { good: false, text, next: `Find the cause with "farspoke describe ${subject}"${undo}.` };
}

async function overtaken(hub: HubClient, { name }: PlacementDetail, revision: number): Promise<Verdict> {
  const { items } = await hub.call("listRevisions", { name });
  const outcome = items.find((item) => item.revision === revision)?.outcome;
  if (outcome === "Complete") return { good: true, text: `revision ${revision} was rolled out` };
  const { revision: newer, cause, actor } = items.find((item) => item.revision > revision) ?? items.at(-1)!;
  const fate = outcome === "Failed" ? "failed" : "did not finish";
  return {
    good: false,
    text: `revision ${revision} ${fate}, and revision ${newer} replaced it (${cause}, by ${actor})`,
    next: `See "farspoke rollout history ${name}" and "farspoke get events --type Warning".`,
  };
}

function timedOut({ name, seen }: Followed, timeoutMs: number): Verdict {
  return {
    good: false,
    text: `is not done after ${span(timeoutMs)}: ${seen?.message}`,
    next: `The rollout goes on. Follow it with "farspoke rollout status ${name}".`,
  };
}

function announce({ name, seen }: Followed, { good, text, next }: Verdict): void {
  note(oneLine(`${good ? "✔" : "✘"} ${name} ${text}`), good ? "green" : "red");
  if (!good) process.exitCode = EXIT.negative;
  const problems = good && seen?.phase !== "Complete" ? [] : seen?.problems ?? [];
  const rows = problems.slice(0, 5).map((
    target,
  ) => [target.cluster, stateCell(target.state), because(target)]);
  for (const line of tableLines(undefined, rows, stderr)) stderr.write(`  ${line}\n`);
  if (next) note(`  ${next}`);
}
