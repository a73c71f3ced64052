/** How one cluster counts in a rollout. Pure. */

import type { Target } from "../store/records.ts";

/** What the rollout knows of a cluster's work on the delivery that it was assigned. */
export type Progress =
  /** It has not shown that it has it. `offered`: it was connected at some time since the assignment. */
  | { step: "assigned"; since: number; offered: boolean }
  | { step: "held"; until: number }
  | { step: "taken"; since: number; trial?: Target["trial"] }
  | { step: "ready"; since: number }
  /** `cause`: the agent rejected the order, the Bundle cannot apply it, or a workload or hook has failed. */
  | { step: "stalled"; since: number; cause: "rejection" | "apply" | "workload"; trial?: Target["trial"] };

/** How long a stall with the cause `apply` must last before it counts as a failure. */
export const STALL_GRACE_PERIOD_MS = 5000;

export interface Member {
  cluster: string;
  /** The index of its stage. */
  stage: number;
  /** The newest revision differs for it from the last complete one. */
  affected: boolean;
  /** It lacks the newest revision's delivery, or tombstone. */
  due: boolean;
  /** It lacks even that of the last complete revision. */
  behind: boolean;
  /** Nothing may be sent to it, such as while it is suspended or lacks a secret. */
  blocked: boolean;
  link: "connected" | "file" | "offline";
  lastSeen: number;
  /** Its last sign of life on record. */
  heardAt: number;
  /** Until then it is offline through no fault of its own, and is waited for. */
  graceUntil: number;
  progress?: Progress;
}

export type Outcome =
  /** Waits for its turn. */
  | "due"
  | "updating"
  | "soaking"
  | "succeeded"
  | "failed"
  /** Fell silent around the time of its delivery without confirming it. */
  | "vanished"
  /** Neither blocks nor counts. */
  | "absent";

export interface Verdict {
  outcome: Outcome;
  /** When time alone may change the outcome. */
  until?: number;
  /** Only a sign of life is missing. */
  poll?: boolean;
}

export interface Timing {
  now: number;
  soakMs: number;
  deadlineMs: number;
}

export function verdictOf(member: Member, timing: Timing): Verdict {
  const { link, progress, graceUntil, lastSeen } = member;
  const { now, soakMs, deadlineMs } = timing;
  const awaited = link === "offline" && now < graceUntil;
  const byDeadline = (start: number, outcome: Outcome): Verdict => {
    const until = Math.max(start + deadlineMs, link === "offline" ? graceUntil : 0);
    return now < until ? { outcome: "updating", until } : { outcome };
  };
  const away = (outcome: Outcome): Verdict =>
    awaited ? { outcome, until: graceUntil } : { outcome: "absent" };

  if (member.due || !progress) {
    if (member.blocked) return { outcome: "absent" };
    return link === "connected" ? { outcome: "due" } : away("due");
  }
  switch (progress.step) {
    case "stalled": {
      if (progress.cause !== "apply") return { outcome: "failed" };
      // Until the cluster has succeeded once, the deadline bounds a series of short stalls.
      const { since, trial } = progress;
      const deadline = trial && trial.longestReadyMs <= soakMs ? trial.since + soakMs + deadlineMs : Infinity;
      const until = Math.min(since + STALL_GRACE_PERIOD_MS, deadline);
      return now < until ? { outcome: "updating", until } : { outcome: "failed" };
    }
    case "ready": {
      const until = progress.since + soakMs;
      // A link that a revision has cut looks connected for a while, so a soak ends only with a sign of life.
      if (soakMs === 0 || (link === "file" ? now : member.heardAt) >= until) return { outcome: "succeeded" };
      if (link === "offline") return byDeadline(lastSeen, "failed");
      return now < until ? { outcome: "soaking", until } : { outcome: "soaking", poll: true };
    }
    case "taken": {
      // Spells of Ready that are shorter than the soak put off the deadline by one soak at most.
      const { since, trial } = progress;
      const start = trial && trial.longestReadyMs < soakMs ? Math.min(since, trial.since + soakMs) : since;
      if (link !== "file") return byDeadline(start, "failed");
      return { outcome: lastSeen >= since + deadlineMs ? "failed" : "absent" };
    }
    case "held":
      if (link === "connected") return { outcome: "updating" };
      if (link === "offline" && lastSeen >= progress.until) return byDeadline(progress.until, "vanished");
      return away("updating");
    case "assigned":
      if (member.blocked) return { outcome: "absent" };
      if (link === "connected") return { outcome: "updating" };
      return link === "offline" && progress.offered
        ? byDeadline(progress.since, "vanished")
        : away("updating");
  }
}
