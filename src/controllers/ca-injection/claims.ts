import * as v from "valibot";
import { type CAInjectionSpec, caInjectionSpec } from "../../api/ca-injection.ts";
import type { KubeObject } from "../../api/object.ts";
import { type Hook, injectorsOf, wants } from "./targets.ts";

interface Claim {
  /** Sorts the oldest first. */
  rank: string;
  spec: CAInjectionSpec;
  identity: string;
  wake(): void;
}

/** What every CAInjection asks for, so that all agree on which one gets a hook. */
export class Claims {
  /** Changes whenever a winner may have. */
  version = 0;
  readonly #claims = new Map<string, Claim>();

  set({ metadata, spec }: KubeObject, wake: () => void): void {
    const identity = `${metadata.uid}/${metadata.generation}/${metadata.deletionTimestamp}`;
    if (this.#claims.get(metadata.name)?.identity === identity) return;
    const parsed = v.safeParse(caInjectionSpec, spec);
    if (!parsed.success || metadata.deletionTimestamp) return this.delete(metadata.name);
    const rank = `${metadata.creationTimestamp} ${metadata.name}`;
    this.#claims.set(metadata.name, { rank, spec: parsed.output, identity, wake });
    this.#changed();
  }

  delete(name: string): void {
    if (this.#claims.delete(name)) this.#changed();
  }

  /** Of those that want the hook: one that already injects into the object, then the oldest. */
  winnerOf(object: KubeObject, hook: Hook): string | undefined {
    const incumbents = injectorsOf(object);
    let best: { name: string; order: string } | undefined;
    for (const [name, { spec, rank }] of this.#claims) {
      const order = `${incumbents.includes(name) ? 0 : 1} ${rank}`;
      if ((!best || order < best.order) && wants(spec, object, hook)) best = { name, order };
    }
    return best?.name;
  }

  #changed(): void {
    this.version++;
    for (const { wake } of this.#claims.values()) wake();
  }
}
