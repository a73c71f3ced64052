/** One Placement: its rollout by stage, its clusters and its history. */
import type { VNode } from "preact";
import type { PlacementDetail, PlacementSummary, RevisionView } from "../../../api/hub-api-views.ts";
import { countsByState, phaseOf, span, toneOf } from "../../../api/hub-api-wording.ts";
import { useLive } from "./live.ts";
import { filtered, oneOf, type Query, setFilters } from "./location.ts";
import { Pager, usePaging } from "./pager.tsx";
import { Ago, Badge, Bar, Card, Choice, Legend, Message, Notice, number } from "./parts.tsx";
import { RolloutActions } from "./rollout-actions.tsx";
import { Targets } from "./targets.tsx";

const OBJECTS_SHOWN = 50;

export function PlacementPage(
  { name, query }: { name: string; query: Query },
): VNode {
  const { data: placement, error } = useLive("getPlacement", { name });
  const history = useLive("listRevisions", { name }).data?.items.toReversed() ?? [];
  if (!placement) return <Notice>{error}</Notice>;
  const { phase, revision, message, stages, objects } = placement;
  return (
    <>
      <div class="row">
        <h1>{name}</h1>
        <Badge state={phaseOf(placement)} />
        <span class="muted">
          Revision {revision}, <Ago time={placement.updatedAt} />
        </span>
        {placement.mayChange && <RolloutActions placement={placement} history={history} />}
      </div>
      <Notice>{error}</Notice>
      <Notice tone={toneOf(phase)}>{phase !== "Complete" && message && <Message text={message} />}</Notice>
      <ol class="stages" aria-label="Stages">
        {stages.map((stage, index) => <Stage key={index} stage={stage} position={index + 1} phase={phase} />)}
      </ol>
      <div class="columns">
        <Clusters placement={placement} query={query} />
        <div class="stack">
          <History history={history} />
          <Card title="Objects">
            <ul class="padded">
              {objects.slice(0, OBJECTS_SHOWN).map((object, index) => (
                <li key={index} class="prose">
                  <code>{object}</code>
                </li>
              ))}
              {objects.length > OBJECTS_SHOWN && (
                <li class="muted">and {number(objects.length - OBJECTS_SHOWN)} more</li>
              )}
            </ul>
          </Card>
        </div>
      </div>
    </>
  );
}

function Stage(
  { stage, position, phase }: { stage: PlacementSummary["stages"][number]; position: number; phase: string },
): VNode {
  const { name, state, clusters, manual, soakUntil } = stage;
  const active = state === "Active";
  return (
    <li class={`card stack ${active ? toneOf(phase) : ""}`} aria-current={active ? "step" : undefined}>
      <div class="row">
        <span class="muted">{position}</span>
        <h2>
          <a href={filtered({ stage: String(position) })}>{name}</a>
        </h2>
        {manual && <span class="chip">manual</span>}
        {active && soakUntil && (
          <span class="chip">soaks {span(Date.parse(soakUntil) - Date.now())} more</span>
        )}
        <span class="spread">
          <Badge state={active ? phase : state} />
        </span>
      </div>
      <Bar counts={clusters} />
      <Legend counts={clusters} />
    </li>
  );
}

function Clusters(
  { placement: { name, stages, clusters }, query }: { placement: PlacementDetail; query: Query },
): VNode {
  const states = countsByState(clusters).map(([state]) => state);
  const names = stages.map((stage, index) => `${index + 1}. ${stage.name}`);
  const stageName = names[Number(query.stage) - 1];
  const filters = { state: oneOf(query.state, states), stage: stageName ? Number(query.stage) : undefined };
  const paging = usePaging(filters);
  const { data: page } = useLive("listTargets", { name, ...filters, ...paging.request });
  const tools = (
    <span class="row spread">
      <Choice
        label="Any stage"
        value={stageName}
        choices={names}
        onChoose={(choice) => setFilters({ stage: choice.split(".")[0] })}
      />
      <Choice
        label="Any state"
        value={filters.state}
        choices={states}
        onChoose={(state) => setFilters({ state })}
      />
    </span>
  );
  return (
    <Card title="Clusters" tools={tools}>
      <Targets targets={page?.items} by="cluster" none="No cluster matches." />
      <Pager paging={paging} page={page} />
    </Card>
  );
}

function History({ history }: { history: RevisionView[] }): VNode {
  return (
    <Card title="History">
      <ol class="items">
        {history.map(({ revision, time, actor, cause, outcome }) => (
          <li key={revision}>
            <div class="row">
              <h3>Revision {revision}</h3>
              <span class="spread">
                <Badge state={outcome} />
              </span>
            </div>
            <p class="muted prose">
              {cause} · {actor} · <Ago time={time} />
            </p>
          </li>
        ))}
      </ol>
    </Card>
  );
}
