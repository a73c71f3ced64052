/** Decides which hook events a Bundle's content gets. Pure. */
import type { RevisionRecord } from "../api/ledger.ts";

export interface RevisionInput {
  /** A keyed digest of all desired objects. */
  digest: string;
  /** For a new record. */
  nonce: string;
  rollbackId?: string;
  /**
   * What the cluster has, for a Bundle without a record. `Current`: this very content, applied by a release that ran
   * no hooks. `Other`: other content, applied by this Bundle or by any other tool.
   */
  existing: "Nothing" | "Current" | "Other";
}

/** Returns the record of the revision with `input.digest`: `last` itself if the content has not changed. */
export function startRevision(last: RevisionRecord | undefined, input: RevisionInput): RevisionRecord {
  const { digest, nonce, rollbackId, existing } = input;
  if (last?.digest === digest) return last;
  const isRollback = rollbackId !== undefined && rollbackId !== last?.rollbackId;
  // Until its pre hooks have succeeded, a revision has changed nothing that runs.
  const running = last?.phase === "PreHooks" ? last.previous : last;
  if (running?.digest === digest && !isRollback) return running;

  // Install hooks that have not succeeded yet are still due, whichever revision comes next.
  const needsPreInstall = last
    ? last.preEvent === "pre-install" && last.phase === "PreHooks"
    : existing === "Nothing";
  const needsPostInstall = last
    ? last.postEvent === "post-install" && last.phase !== "Complete"
    : needsPreInstall;
  return {
    digest,
    nonce,
    phase: !last && existing === "Current" ? "Complete" : "PreHooks",
    preEvent: needsPreInstall ? "pre-install" : isRollback ? "pre-rollback" : "pre-upgrade",
    postEvent: needsPostInstall ? "post-install" : isRollback ? "post-rollback" : "post-upgrade",
    // An install hook that has succeeded, or still runs, does not start again unless it changes.
    hookRuns: Object.fromEntries(
      Object.entries(last?.hookRuns ?? {}).filter(([key, { result }]) =>
        needsPostInstall && isInstallEvent(key.split(" ")[0]!) && result !== "Failed"
      ),
    ),
    rollbackId,
    previous: running,
  };
}

const NEXT_PHASES = {
  PreHooks: "Apply",
  Apply: "PostHooks",
  PostHooks: "Complete",
  Complete: "Complete",
} as const;

/** Returns the record in its next phase. */
export function advanceRevision(revision: RevisionRecord): RevisionRecord {
  return { ...revision, phase: NEXT_PHASES[revision.phase], previous: undefined };
}

export function isInstallEvent(event: string): boolean {
  return event === "pre-install" || event === "post-install";
}
