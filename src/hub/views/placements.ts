import {
  type Caller,
  type PlacementDetail,
  type PlacementSummary,
  type RevisionView,
  TARGET_STATES,
  type TargetCounts,
  type TargetState,
  type TargetView,
} from "../../api/hub-api-views.ts";
import type { Page, RouteRequest } from "../../api/hub-api.ts";
import { clusterNamed } from "../operations/clusters.ts";
import { specOf } from "../operations/differences.ts";
import { hasRole, mayChange } from "../operations/permissions.ts";
import { decide, stageName, stagesOf } from "../rollout/decide.ts";
import { membersOf, type Participant } from "../rollout/members.ts";
import type { Content } from "../store/content.ts";
import { hubOf, isDeletion, newestOf, type PlacementRecord, type State } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { filterOf } from "./filter.ts";
import { countBy, iso, pageOf } from "./paging.ts";
import { isShown, targetViewer } from "./targets.ts";

const MAX_PROBLEMS = 20;
const WORST_FIRST: TargetState[] = ["Failed", "Ahead", "Progressing", "Removing", "Waiting", "Stale"];

export function livePlacements(state: State): PlacementRecord[] {
  return state.placements.values().filter(({ gone }) => !gone);
}

export function countTargets(targets: TargetView[]): TargetCounts {
  return countBy(TARGET_STATES, targets.map(({ state }) => state));
}

function targetsOf(state: State, placement: PlacementRecord, members: Participant[]): TargetView[] {
  return members.filter(isShown).map(targetViewer(state, placement, Date.now()));
}

function survey(
  state: State,
  placement: PlacementRecord,
): { summary: PlacementSummary; targets: TargetView[] } {
  const newest = newestOf(placement);
  const members = membersOf(state, placement);
  const targets = targetsOf(state, placement, members);
  const { phase, message, rollout, soakUntil } = decide(
    newest.policy,
    placement.rollout,
    members,
    Date.now(),
  );
  const stages = stagesOf(newest.policy).map((stage, index): PlacementSummary["stages"][number] => ({
    name: stageName(stage, index),
    state: rollout.complete || index < rollout.stage
      ? "Done"
      : index === rollout.stage
      ? "Active"
      : "Pending",
    manual: stage.manual ?? false,
    soakUntil: index === rollout.stage ? iso(soakUntil) : undefined,
    clusters: countTargets(targets.filter((target) => target.stage === index + 1)),
  }));
  const written = Math.max(1, newest.policy?.stages?.length ?? 0);
  const frozen = hubOf(state).restore && !placement.rollout.complete;
  // Whoever sees an outcome acts on it at once, and a new revision would find the last one unfinished.
  const recorded = rollout.complete === placement.rollout.complete &&
    rollout.failure === placement.rollout.failure;
  const summary: PlacementSummary = {
    name: placement.name,
    labels: placement.labels,
    revision: newest.number,
    phase: frozen ? "Paused" : recorded ? phase : "Progressing",
    message: frozen ? "Nothing is delivered until an admin confirms the hub's restore" : message,
    deleting: isDeletion(newest),
    updatedAt: iso(newest.time),
    clusters: countTargets(targets),
    stages: stages.filter(({ clusters }, index) => index < written || clusters.total > 0),
  };
  return { summary, targets };
}

export function placementSummary(state: State, placement: PlacementRecord): PlacementSummary {
  return survey(state, placement).summary;
}

export async function placementDetail(
  store: Store,
  placement: PlacementRecord,
  caller: Caller,
): Promise<PlacementDetail> {
  const { summary, targets } = survey(store.state, placement);
  const content = await store.blobs.json<Content>(newestOf(placement).content);
  return {
    ...summary,
    annotations: placement.annotations,
    spec: specOf(newestOf(placement), content),
    objects: content.objects,
    mayChange: hasRole(caller, "deployer") && mayChange(caller, placement.name),
    problems: WORST_FIRST.flatMap((worst) => targets.filter(({ state }) => state === worst)).slice(
      0,
      MAX_PROBLEMS,
    ),
  };
}

export function listPlacements(state: State, query: RouteRequest<"listPlacements">): Page<PlacementSummary> {
  const matches = filterOf(query);
  const only = query.cluster === undefined ? undefined : [clusterNamed(state, query.cluster)];
  const placements = livePlacements(state).filter((placement) =>
    matches(placement.name, placement.labels) && (!only || membersOf(state, placement, only).some(isShown))
  );
  return pageOf(placements, query, ({ name }) => name, (placement) => placementSummary(state, placement));
}

export function listTargets(
  state: State,
  placement: PlacementRecord,
  query: RouteRequest<"listTargets">,
): Page<TargetView> {
  const targets = targetsOf(state, placement, membersOf(state, placement)).filter((target) =>
    target.state === (query.state ?? target.state) && target.stage === (query.stage ?? target.stage)
  );
  return pageOf(targets, query, ({ cluster }) => cluster, (target) => target);
}

export function listRevisions(placement: PlacementRecord): Page<RevisionView> {
  const items = placement.revisions.map(({ number, time, actor, cause, outcome }): RevisionView => ({
    revision: number,
    time: iso(time),
    actor,
    cause,
    outcome: outcome ?? (number === newestOf(placement).number ? "Rolling" : "Superseded"),
  }));
  return { items, total: items.length };
}
