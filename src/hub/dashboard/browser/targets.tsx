import type { VNode } from "preact";
import type { TargetView } from "../../../api/hub-api-views.ts";
import { href } from "./location.ts";
import { Badge, Message, Table } from "./parts.tsx";

/** How Placements stand on clusters, with a row for each cluster or for each Placement. */
export function Targets(
  { targets, by, none }: { targets?: TargetView[]; by: "cluster" | "placement"; none: string },
): VNode {
  return (
    <Table
      header={["Name", "State", "Desired", "Delivered", "Applied", "Detail"]}
      none={none}
      rows={targets?.map((target) => (
        <tr key={target[by]}>
          <td>
            <a href={href(`${by}s/${target[by]}`)}>{target[by]}</a>
          </td>
          <td>
            <Badge state={target.state} />
          </td>
          <td>{target.desiredRevision ?? "–"}</td>
          <td>{target.deliveredRevision ?? "–"}</td>
          <td>{target.appliedRevision ?? "–"}</td>
          <td class="prose muted">
            {target.state !== "Ready" && <Message text={target.message || target.reason} />}
          </td>
        </tr>
      ))}
    />
  );
}
