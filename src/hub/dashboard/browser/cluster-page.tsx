/** One cluster: what is wrong, its Placements and resources, and its timeline. */
import type { VNode } from "preact";
import { diagnose, type Finding } from "../../../api/hub-api-diagnosis.ts";
import type { ClusterDetail, ResourceView } from "../../../api/hub-api-views.ts";
import { clusterStatus, inline } from "../../../api/hub-api-wording.ts";
import { describeRef } from "../../../api/object.ts";
import { useLive } from "./live.ts";
import { Ago, Badge, Card, Facts, Labels, Message, Notice, number, Table } from "./parts.tsx";
import { Targets } from "./targets.tsx";
import { Timeline } from "./timeline.tsx";

const FINDINGS_SHOWN = 5;
const READINESS = { True: "Ready", False: "NotReady", Unknown: "Unknown", Stale: "Stale" };

export function ClusterPage({ name }: { name: string }): VNode {
  const { data: cluster, error } = useLive("getCluster", { name });
  if (!cluster) return <Notice>{error}</Notice>;
  return (
    <>
      <div class="row">
        <h1>{name}</h1>
        <Badge state={clusterStatus(cluster)} />
        <Labels labels={cluster.labels} />
      </div>
      <Notice>{error}</Notice>
      {diagnose(cluster).slice(0, FINDINGS_SHOWN).map((finding) => (
        <Problem key={finding.subject} finding={finding} />
      ))}
      <div class="columns">
        <div class="stack">
          <Card title="Placements">
            <Targets targets={cluster.targets} by="placement" none="No Placement selects this cluster." />
          </Card>
          <Resources resources={cluster.resources} />
          <Timeline cluster={cluster} />
        </div>
        <Details cluster={cluster} />
      </div>
    </>
  );
}

function Problem({ finding: { tone, subject, text, causes, next } }: { finding: Finding }): VNode {
  return (
    <Notice tone={tone}>
      <p>
        <strong>{subject}</strong> · <Message text={text} />
      </p>
      <Causes causes={causes.slice(0, 3)} />
      {next && (
        <p class="muted">
          <Message text={next} />
        </p>
      )}
    </Notice>
  );
}

function Causes({ causes }: { causes: ResourceView["problems"] }): VNode {
  return (
    <ul>
      {causes.map(({ object, reason, message }, index) => (
        <li key={index} class="prose">
          <code>{object}</code> {reason}: {message}
        </li>
      ))}
    </ul>
  );
}

function Resources({ resources }: { resources: ResourceView[] }): VNode {
  return (
    <Card title="Resources">
      <Table
        header={["Resource", "Status", "Applied", "Reason"]}
        none="Its agent has reported none."
        rows={resources.map((resource) => {
          const { kind, name, ready, summary, reason, message, problems } = resource;
          return (
            <tr key={describeRef(resource)}>
              <td title={describeRef(resource)}>
                <span class="muted">{kind}</span> {name}
              </td>
              <td>
                <Badge state={READINESS[ready]} />
              </td>
              <td>
                {summary && (
                  <>
                    {number(summary.applied)} <span class="muted">of {number(summary.desired)}</span>
                  </>
                )}
              </td>
              <td class="prose">
                {reason}
                {message && <span class="muted">: {message}</span>}
                <Causes causes={problems} />
              </td>
            </tr>
          );
        })}
      />
    </Card>
  );
}

function Details({ cluster }: { cluster: ClusterDetail }): VNode {
  const { state, transport, lastSeen, lastDrop, enrolledAt, keyId, window, valueKeys, values, facts } =
    cluster;
  return (
    <div class="stack">
      <Card title="Link">
        <Facts
          facts={{
            "State": <Badge state={state} />,
            "Syncs by": transport,
            "Last seen": lastSeen && <Ago time={lastSeen} />,
            "Last drop": lastDrop && (
              <>
                <Ago time={lastDrop.time} />: {lastDrop.reason}
              </>
            ),
            "Joined": enrolledAt && <Ago time={enrolledAt} />,
            "Key": keyId && <code title={keyId}>{keyId.slice(0, 16)}</code>,
            "Window": window && (
              <>
                <code>{window.cron}</code> for {window.duration}, {window.timeZone ?? "UTC"}
              </>
            ),
          }}
        />
      </Card>
      <Pairs title="Reported by the agent" keys={Object.keys(facts)} values={facts} />
      <Pairs title="Values" keys={valueKeys} values={values} />
    </div>
  );
}

function Pairs(
  { title, keys, values }: { title: string; keys: string[]; values?: Record<string, unknown> },
): VNode | null {
  if (keys.length === 0) return null;
  const facts = Object.fromEntries(
    keys.map((key) => [key, values ? inline(values[key]) || '""' : "hidden from viewers"]),
  );
  return (
    <Card title={title}>
      <Facts facts={facts} />
    </Card>
  );
}
