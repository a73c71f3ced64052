/** A cluster's events, newest first, with its offline stretches and what was synced after each. */
import type { VNode } from "preact";
import type { ClusterDetail, EventView } from "../../../api/hub-api-views.ts";
import { span } from "../../../api/hub-api-wording.ts";
import { useLive } from "./live.ts";
import { Pager, usePaging } from "./pager.tsx";
import { Card, clock } from "./parts.tsx";

type Stretch = ClusterDetail["offline"][number];

/** Orders by the hub's clock alone, since a cluster's may be hours off. */
function entries(events: EventView[], stretches: Stretch[], first: boolean, last: boolean): VNode[] {
  const newest = first ? undefined : events[0]?.receivedAt;
  const waiting = stretches.filter(({ from }) => newest === undefined || from <= newest);
  const rows: VNode[] = [];
  for (const event of events) {
    while (waiting[0] && (waiting[0].to === undefined || waiting[0].to > event.receivedAt)) {
      rows.push(offlineRow(waiting.shift()!));
    }
    rows.push(<Happening key={event.id} {...event} />);
  }
  return last ? [...rows, ...waiting.map(offlineRow)] : rows;
}

export function Timeline({ cluster: { name, offline } }: { cluster: ClusterDetail }): VNode {
  const paging = usePaging({ name });
  const { data: page } = useLive("listEvents", { cluster: name, ...paging.request });
  const rows = page && entries(page.items, offline, paging.cursors.length === 0, page.next === undefined);
  return (
    <Card title="Timeline">
      {rows?.length === 0 ? <p class="empty">Nothing has happened yet.</p> : <ol class="timeline">{rows}</ol>}
      <Pager paging={paging} page={page} />
    </Card>
  );
}

function offlineRow({ from, to, reason }: Stretch): VNode {
  const length = span((to ? Date.parse(to) : Date.now()) - Date.parse(from));
  return (
    <li key={from} class="offline away">
      <time dateTime={from}>{clock(from)}</time>
      <div class="prose">
        <strong>Offline for {length}{!to && " so far"}</strong>{" "}
        <span class="muted">{to && `until ${clock(to)}`}</span>
        <p class="muted">{reason}</p>
      </div>
    </li>
  );
}

function Happening({ time, receivedAt, late, type, source, resource, reason, message }: EventView): VNode {
  return (
    <li class={type === "Warning" ? "warn" : source === "hub" ? "busy" : "good"}>
      <time dateTime={time}>{clock(time)}</time>
      <div class="prose">
        <div class="row">
          <strong>{reason}</strong>
          {resource && <code class="muted">{resource}</code>}
          {type === "Warning" && <span class="badge warn">Warning</span>}
          {late && (
            <span class="badge away" title={`The hub learned of it on ${clock(receivedAt)}`}>
              Synced late
            </span>
          )}
        </div>
        <p class="muted">{message}</p>
      </div>
    </li>
  );
}
