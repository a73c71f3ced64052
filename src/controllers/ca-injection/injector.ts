/** Writes one CAInjection's bundle into its targets. It reads a few at a time and keeps none: CRDs are large. */
import { Buffer } from "node:buffer";
import type { CAInjectionSpec } from "../../api/ca-injection.ts";
import { messageOf } from "../../api/logger.ts";
import { describeRef, type KubeObject, type ObjectRef, refOf } from "../../api/object.ts";
import { byText } from "../../api/sorting.ts";
import type { ObjectProblem } from "../../api/status.ts";
import { digest } from "../../util/digest.ts";
import { inPool } from "../../util/pool.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { emitEvent } from "../../kube/events.ts";
import type { Pass } from "../runner/controller.ts";
import type { Reader } from "../runner/inputs.ts";
import type { Claims } from "./claims.ts";
import { annotationEdits, hookEdits, hooksOf, type PatchOperation, TARGET_TYPES, wants } from "./targets.ts";

const MANAGER = "farspoke-ca-injection";
const READS_AT_ONCE = 4;
const MOST_TRIES = 4;

/** More repairs of one target than this, within the window, are a fight. */
const MOST_REPAIRS = 5;
export const FIGHT_WINDOW_MS = 30_000;

interface Verdict {
  /** Whether some hook of the target is this CAInjection's. */
  ours: boolean;
  problem?: Omit<ObjectProblem, "object">;
}

interface Memory {
  /** The bundle and spec last worked towards. */
  intent: string;
  /** The target's version, and that of the claims, at which `verdict` needs no second look. */
  settledAt?: string;
  verdict?: Verdict;
  repairs: number[];
}

export interface Injection {
  /** As `Kind/name`, those with a hook of ours. */
  targets: string[];
  desired: number;
  problems: ObjectProblem[];
  written: number;
}

export class Injector {
  readonly #name: string;
  readonly #claims: Claims;
  #memories = new Map<string, Memory>();

  constructor(name: string, claims: Claims) {
    this.#name = name;
    this.#claims = claims;
  }

  /** The metadata of what the selector matches. One kind that cannot be listed does not hold up the others. */
  async list(reader: Reader, { targetSelector: selector }: CAInjectionSpec): Promise<Listing> {
    const problems: ObjectProblem[] = [];
    const lists = await Promise.all(
      TARGET_TYPES.map((type) =>
        reader.list({ ...type, selector, metadataOnly: true }).catch((error) => {
          problems.push({ object: type.kind, reason: "ListFailed", message: messageOf(error) });
          return [];
        })
      ),
    );
    const found = lists.flat().map((object) => ({
      ref: refOf(object),
      version: object.metadata.resourceVersion,
    }));
    return { found, problems };
  }

  async inject(listing: Listing, spec: CAInjectionSpec, pem: string, pass: Pass): Promise<Injection> {
    const caBundle = Buffer.from(pem).toString("base64");
    const intent = digest(JSON.stringify([caBundle, spec]));
    const result: Injection = { targets: [], desired: 0, problems: [...listing.problems], written: 0 };
    const previous = this.#memories;
    this.#memories = new Map();

    await inPool(listing.found, async ({ ref, version }) => {
      const object = describeRef(ref);
      const known = previous.get(object);
      const memory: Memory = known?.intent === intent ? known : { intent, repairs: [] };
      this.#memories.set(object, memory);
      if (pass.full || memory.settledAt !== `${version}/${this.#claims.version}`) {
        if (await this.#visit(ref, spec, caBundle, memory, pass)) result.written++;
      }
      const { ours, problem } = memory.verdict!;
      if (ours) result.targets.push(object);
      if (ours || problem) result.desired++;
      if (problem) result.problems.push({ object, ...problem });
    }, { workers: READS_AT_ONCE });
    result.targets.sort();
    result.problems.sort(byText(({ object }) => object));
    return result;
  }

  /** Leaves its verdict in `memory`, and gives whether it wrote. */
  async #visit(
    ref: ObjectRef,
    spec: CAInjectionSpec,
    caBundle: string,
    memory: Memory,
    pass: Pass,
  ): Promise<boolean> {
    const { client, superseded } = pass;
    const before = memory.verdict;
    memory.settledAt = undefined;
    for (let tries = 1, uid: string | undefined;; tries++) {
      try {
        let object = await client.get(ref);
        superseded.throwIfAborted();
        if (!object) return (memory.verdict = { ours: false }, false);
        uid = object.metadata.uid;
        const claimsVersion = this.#claims.version;
        const { verdict, edits } = this.#plan(object, spec, caBundle);
        if (edits.length > 0) {
          memory.repairs = memory.repairs.filter((at) => performance.now() - at < FIGHT_WINDOW_MS);
          if (memory.repairs.length > MOST_REPAIRS) return (memory.verdict = contested(object), false);
          object = await guardedPatch(client, object, edits);
          memory.repairs.push(performance.now());
        }
        memory.verdict = verdict;
        memory.settledAt = `${object.metadata.resourceVersion}/${claimsVersion}`;
        return edits.length > 0;
      } catch (error) {
        superseded.throwIfAborted();
        if (hasCode(error, 404, 409) && tries < MOST_TRIES) continue;
        const problem = { reason: "UpdateFailed", message: messageOf(error) };
        memory.verdict = { ours: true, problem };
        if (before?.problem?.message !== problem.message) {
          const message = `CAInjection ${this.#name} cannot write caBundle: ${problem.message}`;
          void emitEvent(client, { ...ref, uid }, { type: "Warning", reason: problem.reason, message });
        }
        return false;
      }
    }
  }

  #plan(
    object: KubeObject,
    spec: CAInjectionSpec,
    caBundle: string,
  ): { verdict: Verdict; edits: PatchOperation[] } {
    const verdict: Verdict = { ours: false };
    const edits: PatchOperation[] = [];
    for (const hook of hooksOf(object).filter((hook) => wants(spec, object, hook))) {
      const winner = this.#claims.winnerOf(object, hook) ?? this.#name;
      if (winner === this.#name) {
        verdict.ours = true;
        edits.push(...hookEdits(hook, spec, caBundle));
      } else {
        const what = hook.name ? `the hook ${hook.name}` : "it";
        verdict.problem ??= { reason: "Conflict", message: `CAInjection ${winner} has ${what}` };
      }
    }
    return { verdict, edits: [...edits, ...annotationEdits(object, this.#name, verdict.ours)] };
  }

  /** Takes this CAInjection's name off former targets, which keep their CA. Gives those where that failed. */
  async release(client: KubeClient, targets: string[]): Promise<string[]> {
    const left: string[] = [];
    for (const target of targets) {
      const type = TARGET_TYPES.find(({ kind }) => target.startsWith(`${kind}/`));
      try {
        const object = type &&
          await client.get({ ...type, name: target.slice(type.kind.length + 1) }, { metadataOnly: true });
        const edits = object ? annotationEdits(object, this.#name, false) : [];
        if (edits.length > 0) await guardedPatch(client, object!, edits);
      } catch {
        left.push(target);
      }
    }
    return left;
  }
}

export interface Listing {
  found: { ref: ObjectRef; version?: string }[];
  problems: ObjectProblem[];
}

/** Never an apply: an applied `caBundle` would stop the hook's owner from ever removing the hook. */
function guardedPatch(client: KubeClient, object: KubeObject, edits: PatchOperation[]): Promise<KubeObject> {
  const guard = { op: "replace", path: "/metadata/resourceVersion", value: object.metadata.resourceVersion };
  return client.patch(refOf(object), [guard, ...edits], {
    type: "json",
    manager: MANAGER,
    metadataOnly: true,
  });
}

function contested({ metadata: { managedFields = [] } }: KubeObject): Verdict {
  const others = managedFields.filter(({ manager, subresource }) => manager !== MANAGER && !subresource);
  const latest = others.toSorted((a, b) => (a.time ?? "") < (b.time ?? "") ? 1 : -1);
  const rival = latest.find(({ fieldsV1 }) => JSON.stringify(fieldsV1).includes('"f:caBundle"')) ?? latest[0];
  const message = `${rival?.manager ?? "another writer"} keeps undoing the injection`;
  return { ours: true, problem: { reason: "FieldConflict", message } };
}
