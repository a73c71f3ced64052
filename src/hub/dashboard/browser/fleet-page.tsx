/** The fleet at a glance. */
import type { VNode } from "preact";
import type { ClusterSummary, FleetSummary } from "../../../api/hub-api-views.ts";
import { clusterStatus, phaseOf, toneOf } from "../../../api/hub-api-wording.ts";
import { FilterBox } from "./filter-box.tsx";
import { useLive } from "./live.ts";
import { filtered, href, oneOf, type Query } from "./location.ts";
import { Pager, usePaging } from "./pager.tsx";
import { Ago, Badge, Bar, Card, Labels, Legend, Notice, number, Table } from "./parts.tsx";

const HEALTHS = ["Ready", "Progressing", "Failed"] as const;
const STATES = ["Offline", "Pending", "Revoked"] as const;
const ROLLOUTS_SHOWN = 8;

export function FleetPage({ query }: { query: Query }): VNode {
  const { data: fleet } = useLive("getFleet", {});
  const filters = {
    search: query.search?.trim() || undefined,
    selector: query.selector?.trim() || undefined,
    health: oneOf(query.health, HEALTHS),
    state: oneOf(query.state, STATES),
  };
  const paging = usePaging(filters);
  const { data: page, error } = useLive("listClusters", { ...filters, ...paging.request });
  const pairs = Object.entries(fleet?.labels ?? {}).flatMap(([key, values]) =>
    values.map((value) => `${key}=${value}`)
  );
  const earlierTerms = /^.*,/.exec(query.selector ?? "")?.[0] ?? "";
  const tools = (
    <>
      <FilterBox
        filter="search"
        value={query.search}
        label="Search clusters"
        placeholder="Search, or press /"
      />
      <FilterBox
        filter="selector"
        value={query.selector}
        label="Filter by labels"
        placeholder="Labels, such as region=eu,ring!=canary"
        suggestions={pairs.slice(0, 200).map((pair) => earlierTerms + pair)}
      />
    </>
  );
  return (
    <>
      <h1>Fleet</h1>
      <Notice tone="warn">
        {fleet?.restorePending && (
          <>
            <strong>This hub was restored from a backup.</strong> It delivers nothing until an admin runs{" "}
            <code>farspoke restore --confirm</code>.
          </>
        )}
      </Notice>
      {fleet && <Tiles fleet={fleet} chosen={filters.health ?? filters.state} />}
      <div class="columns">
        <Card title="Clusters" tools={tools}>
          {error && (
            <div class="padded">
              <Notice>{error}</Notice>
            </div>
          )}
          <Table
            header={["Name", "Status", "Placements ready", "Labels", "Last seen"]}
            rows={page?.items.map((cluster) => <Row key={cluster.name} cluster={cluster} />)}
            none={fleet?.clusters.total === 0
              ? (
                <>
                  No cluster has joined yet. Start with <code>farspoke token create</code>.
                </>
              )
              : (
                <>
                  No cluster matches. <a href={href("clusters")}>Clear the filters</a>
                </>
              )}
          />
          <Pager paging={paging} page={page} />
        </Card>
        <Rollouts />
      </div>
    </>
  );
}

function Tiles({ fleet: { clusters, health }, chosen }: { fleet: FleetSummary; chosen?: string }): VNode {
  const tiles = [
    ...HEALTHS.map((name) => ({
      name,
      count: health[name],
      link: filtered({ health: name, state: undefined }),
    })),
    ...STATES.filter((name) => name === "Offline" || name === chosen || clusters[name] > 0)
      .map((name) => ({ name, count: clusters[name], link: filtered({ health: undefined, state: name }) })),
  ];
  return (
    <nav class="tiles" aria-label="Clusters by status">
      <a
        class="tile"
        href={filtered({ health: undefined, state: undefined })}
        aria-current={chosen === undefined}
      >
        <span class="muted">All clusters</span>
        <strong>{number(clusters.total)}</strong>
      </a>
      {tiles.map(({ name, count, link }) => (
        <a key={name} class={`tile ${toneOf(name)}`} href={link} aria-current={name === chosen}>
          <span class="dot">{name}</span>
          <strong>{number(count)}</strong>
        </a>
      ))}
    </nav>
  );
}

function Row({ cluster }: { cluster: ClusterSummary }): VNode {
  const { name, placements, suspended, warnings } = cluster;
  const connected = cluster.state === "Online" && cluster.transport === "socket";
  return (
    <tr>
      <td>
        <a href={href(`clusters/${name}`)}>{name}</a>
      </td>
      <td>
        <span class="chips">
          <Badge state={clusterStatus(cluster)} />
          {suspended && <span class="badge warn">Suspended</span>}
          {warnings.map(({ reason, message }) => (
            <span key={reason} class="badge warn" title={message}>{reason}</span>
          ))}
        </span>
      </td>
      <td>
        {placements.Ready} <span class="muted">of {placements.total}</span>
      </td>
      <td>
        <Labels labels={cluster.labels} most={3} />
      </td>
      <td class="muted">{connected ? "now" : <Ago time={cluster.lastSeen} />}</td>
    </tr>
  );
}

function Rollouts(): VNode {
  const { data: page } = useLive("listPlacements", {});
  const unfinishedFirst = page?.items.toSorted((a, b) =>
    +(a.phase === "Complete") - +(b.phase === "Complete")
  );
  return (
    <Card title="Rollouts" tools={<a class="spread" href={href("placements")}>See all</a>}>
      {unfinishedFirst?.length === 0 && <p class="empty">No Placements yet.</p>}
      <ul class="items">
        {unfinishedFirst?.slice(0, ROLLOUTS_SHOWN).map((placement) => (
          <li key={placement.name}>
            <div class="row">
              <a href={href(`placements/${placement.name}`)}>{placement.name}</a>
              <span class="muted">rev {placement.revision}</span>
              <span class="spread">
                <Badge state={phaseOf(placement)} />
              </span>
            </div>
            <Bar counts={placement.clusters} />
            <Legend counts={placement.clusters} />
          </li>
        ))}
      </ul>
    </Card>
  );
}
