/** Nobody asks for an undo, so neither a delivered Bundle nor an object of it may ever go back. */
import type { AuditedWrite } from "../audit-trail.ts";
import { EDITIONS } from "../documents.ts";
import { clock, type Violation } from "../history.ts";

/** The numbers that only grow: a Bundle's serial, or the editions that a ConfigMap was made from. */
function progressOf({ response }: AuditedWrite): number[] | undefined {
  const annotations = response?.metadata?.annotations ?? {};
  const stamp = annotations["farspoke.io/delivery"];
  return stamp ? [JSON.parse(stamp).delivered.serial] : annotations[EDITIONS]?.split(" ").map(Number);
}

export class DeliveryOrder {
  readonly #reached = new Map<string, { version: number; progress: number[] }>();

  /** Takes each round's writes in turn. */
  violations(writes: AuditedWrite[]): Violation[] {
    const versionOf = ({ response }: AuditedWrite): number => Number(response!.metadata.resourceVersion);
    const found: Violation[] = [];
    const delivering = writes.filter((write) => write.code < 300 && progressOf(write));
    for (const write of delivering.sort((a, b) => versionOf(a) - versionOf(b))) {
      const [before, version, progress] = [this.#reached.get(write.id), versionOf(write), progressOf(write)!];
      if (before && version <= before.version) continue;
      this.#reached.set(write.id, { version, progress });
      if (!before?.progress.some((reached, index) => progress[index]! < reached)) continue;
      found.push({
        invariant: "no older delivery returns",
        evidence: `${write.user} took ${write.id} from ${before.progress} to ${progress} at ${
          clock(write.at)
        }`,
      });
    }
    return found;
  }
}
