import type { VNode } from "preact";
import { phaseOf } from "../../../api/hub-api-wording.ts";
import { FilterBox } from "./filter-box.tsx";
import { useLive } from "./live.ts";
import { href, type Query } from "./location.ts";
import { Pager, usePaging } from "./pager.tsx";
import { Ago, Badge, Bar, Card, Message, Notice, number, Table } from "./parts.tsx";

export function PlacementsPage({ query }: { query: Query }): VNode {
  const filters = { search: query.search?.trim() || undefined };
  const paging = usePaging(filters);
  const { data: page, error } = useLive("listPlacements", { ...filters, ...paging.request });
  const search = (
    <FilterBox
      filter="search"
      value={query.search}
      label="Search Placements"
      placeholder="Search, or press /"
    />
  );
  return (
    <>
      <h1>Placements</h1>
      <Notice>{error}</Notice>
      <Card title="Rollouts" tools={search}>
        <Table
          header={["Name", "Phase", "Revision", "Progress", "Ready", "Updated", "Detail"]}
          none={filters.search ? "No Placement matches." : (
            <>
              No Placements yet. Make one with <code>farspoke apply</code>.
            </>
          )}
          rows={page?.items.map((placement) => (
            <tr key={placement.name}>
              <td>
                <a href={href(`placements/${placement.name}`)}>{placement.name}</a>
              </td>
              <td>
                <Badge state={phaseOf(placement)} />
              </td>
              <td>{placement.revision}</td>
              <td>
                <Bar counts={placement.clusters} />
              </td>
              <td>
                {number(placement.clusters.Ready)}{" "}
                <span class="muted">of {number(placement.clusters.total)}</span>
              </td>
              <td class="muted">
                <Ago time={placement.updatedAt} />
              </td>
              <td class="prose muted">
                <Message text={placement.message} />
              </td>
            </tr>
          ))}
        />
        <Pager paging={paging} page={page} />
      </Card>
    </>
  );
}
