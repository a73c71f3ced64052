/** The small pieces that pages share. */
import type { ComponentChildren, VNode } from "preact";
import type { TargetCounts } from "../../../api/hub-api-views.ts";
import { ago, countsByState, labelPairs, type Tone, toneOf } from "../../../api/hub-api-wording.ts";
import { href } from "./location.ts";

interface Parent {
  children?: ComponentChildren;
}

export function number(count: number): string {
  return count.toLocaleString("en");
}

/** `AwaitingPromotion` shows as "Awaiting promotion". */
export function Badge({ state }: { state: string }): VNode {
  const words = state.replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return <span class={`badge ${toneOf(state)}`}>{words}</span>;
}

/** A message of the hub, with its `commands` set as code. */
export function Message({ text }: { text: string }): VNode {
  return (
    <>{text.split(/`([^`]+)`/).map((part, index) => index % 2 ? <code key={index}>{part}</code> : part)}</>
  );
}

export function Card(
  { title, tools, children }: Parent & { title: string; tools?: ComponentChildren },
): VNode {
  return (
    <section class="card" aria-label={title}>
      <header class="row">
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}

export function Notice({ tone = "bad", children }: Parent & { tone?: Tone }): VNode | null {
  return children ? <div class={`notice ${tone}`} role="status">{children}</div> : null;
}

/** `rows` is unset while it loads. */
export function Table(
  { header, rows, none }: { header: string[]; rows?: VNode[]; none: ComponentChildren },
): VNode {
  if (!rows?.length) return <p class="empty">{rows ? none : "…"}</p>;
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>{header.map((name) => <th key={name} scope="col">{name}</th>)}</tr>
        </thead>
        <tbody>{rows}</tbody>
      </table>
    </div>
  );
}

/** Leaves out the facts that have no value. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts padded">
      {Object.entries(facts).filter(([, value]) => value).map(([name, value]) => [
        <dt key={`dt ${name}`}>{name}</dt>,
        <dd key={`dd ${name}`}>{value}</dd>,
      ])}
    </dl>
  );
}

export function Bar({ counts }: { counts: TargetCounts }): VNode {
  const states = countsByState(counts);
  const label = states.map(([state, count]) => `${count} ${state}`).join(", ") || "No clusters";
  return (
    <div class="bar" role="img" aria-label={label} title={label}>
      {states.map(([state, count]) => <span key={state} class={toneOf(state)} style={{ flexGrow: count }} />)}
    </div>
  );
}

export function Legend({ counts }: { counts: TargetCounts }): VNode {
  return (
    <div class="row legend">
      {counts.total === 0 && <span class="muted">No clusters</span>}
      {countsByState(counts).map(([state, count]) => (
        <span key={state} class={`dot ${toneOf(state)}`}>{number(count)} {state.toLowerCase()}</span>
      ))}
    </div>
  );
}

/** A cluster's labels, each a link to the clusters that share it. */
export function Labels(
  { labels, most = Infinity }: { labels: Record<string, string>; most?: number },
): VNode {
  const pairs = labelPairs(labels);
  return (
    <span class="chips">
      {pairs.slice(0, most).map((pair) => (
        <a key={pair} class="chip" title={pair} tabIndex={-1} href={href("clusters", { selector: pair })}>
          {pair}
        </a>
      ))}
      {pairs.length > most && (
        <span class="chip" title={pairs.slice(most).join(", ")}>+{pairs.length - most}</span>
      )}
    </span>
  );
}

export function Ago({ time }: { time?: string }): VNode {
  return <time dateTime={time} title={time && new Date(time).toLocaleString()}>{ago(time)}</time>;
}

const CLOCK = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
} as const;

export function clock(time: string): string {
  return new Date(time).toLocaleString(undefined, CLOCK);
}

export function Choice(
  { label, value = "", choices, onChoose }: {
    label: string;
    value?: string;
    choices: readonly string[];
    onChoose(value: string): void;
  },
): VNode {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
      <option value="">{label}</option>
      {choices.map((choice) => <option key={choice} value={choice}>{choice}</option>)}
    </select>
  );
}
