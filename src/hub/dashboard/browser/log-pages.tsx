/** The fleet's two logs. */
import type { VNode } from "preact";
import { useLive } from "./live.ts";
import { href, oneOf, type Query, setFilters } from "./location.ts";
import { Pager, usePaging } from "./pager.tsx";
import { Badge, Card, Choice, clock, Notice, Table } from "./parts.tsx";

const TYPES = ["Warning", "Normal"] as const;

export function EventsPage({ query }: { query: Query }): VNode {
  const type = oneOf(query.type, TYPES);
  const paging = usePaging({ type });
  const { data: page, error } = useLive("listEvents", { type, ...paging.request });
  const tools = (
    <span class="spread">
      <Choice label="Any type" value={type} choices={TYPES} onChoose={(type) => setFilters({ type })} />
    </span>
  );
  return (
    <>
      <h1>Events</h1>
      <Notice>{error}</Notice>
      <Card title="Newest first" tools={tools}>
        <Table
          header={["Cluster", "Time", "Type", "Reason", "Message"]}
          none="There are no events."
          rows={page?.items.map((event) => (
            <tr key={event.id}>
              <td>
                <a href={href(`clusters/${event.cluster}`)}>{event.cluster}</a>
              </td>
              <td class="muted">{clock(event.time)} {event.late && <span class="chip">synced late</span>}</td>
              <td>
                <Badge state={event.type} />
              </td>
              <td>{event.reason}</td>
              <td class="prose">
                {event.resource && <code>{event.resource}</code>} <span class="muted">{event.message}</span>
              </td>
            </tr>
          ))}
        />
        <Pager paging={paging} page={page} />
      </Card>
    </>
  );
}

export function AuditPage(): VNode {
  const paging = usePaging({});
  const { data: page, error } = useLive("listAudit", paging.request);
  return (
    <>
      <h1>Audit</h1>
      <Notice>{error}</Notice>
      <Card title="Every change, newest first">
        <Table
          header={["Time", "Who", "Action", "Subject", "Detail"]}
          none="No change is recorded."
          rows={page?.items.map(({ id, time, actor, action, subject, detail }) => (
            <tr key={id}>
              <td class="muted">{clock(time)}</td>
              <td>{actor}</td>
              <td>{action}</td>
              <td>
                <code>{subject}</code>
              </td>
              <td class="prose muted">{detail}</td>
            </tr>
          ))}
        />
        <Pager paging={paging} page={page} />
      </Card>
    </>
  );
}
