/** Pause, resume, promote and undo. */
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { PlacementSummary, RevisionView } from "../../../api/hub-api-views.ts";
import { messageOf } from "../../../api/logger.ts";
import { Notice } from "./parts.tsx";
import { call } from "./session.ts";

interface Action {
  label: string;
  effect: string;
  primary?: boolean;
  run(): Promise<unknown>;
}

function actionsFor(
  { name, phase, revision, deleting, stages }: PlacementSummary,
  history: RevisionView[],
): Action[] {
  const stopped = phase === "Paused" || phase === "Failed";
  const earlier = history.filter((candidate) => candidate.revision < revision);
  const fallback = earlier.find(({ outcome }) => outcome === "Complete") ?? earlier[0];
  const gate = stages.find(({ state, manual }) => manual && state !== "Done");
  const actions: (Action | false | undefined)[] = [
    fallback && {
      label: "Undo",
      effect: `Revision ${fallback.revision} rolls out again, through the stages but without soaks${
        deleting ? ", and the Placement stays" : ""
      }.`,
      run: () => call("undoRollout", { name, toRevision: fallback.revision }),
    },
    !stopped && phase !== "Complete" && {
      label: "Pause",
      effect: `No more clusters get revision ${revision}. Those that have it keep it.`,
      run: () => call("pauseRollout", { name }),
    },
    stopped && {
      label: "Resume",
      effect: `Revision ${revision} goes on to more clusters. Those that have failed so far are excused.`,
      primary: phase === "Paused",
      run: () => call("resumeRollout", { name }),
    },
    phase === "AwaitingPromotion" && {
      label: "Promote",
      effect: `Revision ${revision} goes on to ${gate?.name}, with its ${gate?.clusters.total} clusters.`,
      primary: true,
      run: () => call("promoteRollout", { name }),
    },
  ];
  return actions.filter((action) => action !== false && action !== undefined);
}

export function RolloutActions(
  { placement, history }: { placement: PlacementSummary; history: RevisionView[] },
): VNode {
  const [asked, setAsked] = useState<{ action: Action; revision: number }>();
  const { name, revision } = placement;
  return (
    <div class="row spread">
      {actionsFor(placement, history).map((action) => (
        <button
          key={action.label}
          type="button"
          class={action.primary ? "primary" : ""}
          onClick={() => setAsked({ action, revision })}
        >
          {action.label}
        </button>
      ))}
      {asked && (
        <Confirmation
          name={name}
          action={asked.action}
          outdated={asked.revision !== revision}
          onClose={() => setAsked(undefined)}
        />
      )}
    </div>
  );
}

function Confirmation(
  { name, action, outdated, onClose }: { name: string; action: Action; outdated: boolean; onClose(): void },
): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [attempt, setAttempt] = useState<{ running?: boolean; error?: string }>({});
  useLayoutEffect(() => dialog.current?.showModal(), []);
  function confirm(): void {
    setAttempt({ running: true });
    action.run().then(() => dialog.current?.close(), (error) => setAttempt({ error: messageOf(error) }));
  }
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby="question">
      <div class="stack">
        <h2 id="question">{action.label} {name}?</h2>
        <p>{action.effect}</p>
        <Notice>
          {attempt.error ??
            (outdated && !attempt.running && "A newer revision has arrived. Look at it first.")}
        </Notice>
        <div class="row">
          <button type="button" class="spread" onClick={() => dialog.current?.close()}>Cancel</button>
          <button type="button" class="primary" disabled={attempt.running || outdated} onClick={confirm}>
            {action.label}
          </button>
        </div>
      </div>
    </dialog>
  );
}
