/** A cursor into the object being converted. Whatever no converter asks for is reported, so nothing is lost unseen. */
import type * as v from "valibot";
import { describeRef, isRecord, refOf } from "../../api/object.ts";
import { type FieldPath, formatPath } from "../../manifest/errors.ts";
import type { SourcedObject } from "../../manifest/read.ts";
import { validate } from "../../manifest/validate.ts";

export interface Note {
  /** `NotCarried`: the output lacks it. `Check`: it is there, but works differently or needs something. */
  type: "NotCarried" | "Check";
  source: string;
  line: number;
  object: string;
  field: string;
  message: string;
}

interface Reading {
  from: SourcedObject;
  notes: Note[];
  /** Paths that have been dealt with whole (true), or in part (false). */
  handled: Map<string, boolean>;
}

export class Field {
  readonly #reading: Reading;
  readonly #path: FieldPath;
  readonly value: unknown;

  private constructor(reading: Reading, path: FieldPath, value: unknown) {
    this.#reading = reading;
    this.#path = path;
    this.value = value ?? undefined;
  }

  static of(from: SourcedObject, notes: Note[]): Field {
    return new Field({ from, notes, handled: new Map() }, [], from.object);
  }

  /** Whether it is absent, null, false, or an empty string, list or map. */
  get isBlank(): boolean {
    const { value } = this;
    return typeof value === "object" ? Object.keys(value!).length === 0 : !value && value !== 0;
  }

  at(...keys: string[]): Field {
    const value = keys.reduce((parent, key) => isRecord(parent) ? parent[key] : undefined, this.value);
    return new Field(this.#reading, [...this.#path, ...keys], value);
  }

  items(): Field[] {
    const list: unknown[] = Array.isArray(this.value) ? this.value : [];
    return list.map((item, index) => new Field(this.#reading, [...this.#path, index], item));
  }

  /** The value, if there is one, now counted as carried over. One of the wrong shape is an error. */
  take<S extends v.GenericSchema>(schema: S): v.InferOutput<S> | undefined {
    return this.value === undefined ? undefined : this.require(schema);
  }

  require<S extends v.GenericSchema>(schema: S): v.InferOutput<S> {
    this.accept();
    return validate(schema, this.value, this.#reading.from, this.#path);
  }

  /** Counts it as dealt with. */
  accept(): void {
    const { handled } = this.#reading;
    for (let length = 0; length < this.#path.length; length++) {
      const parent = JSON.stringify(this.#path.slice(0, length));
      if (!handled.has(parent)) handled.set(parent, false);
    }
    handled.set(JSON.stringify(this.#path), true);
  }

  check(message: string): void {
    this.#note("Check", message);
  }

  drop(message: string): undefined {
    this.accept();
    this.#note("NotCarried", message);
  }

  dropUnlessBlank(message: string): void {
    if (!this.isBlank) this.drop(message);
  }

  /** Reports everything below this that has not been dealt with. */
  dropTheRest(): void {
    const handled = this.#reading.handled.get(JSON.stringify(this.#path));
    if (handled || this.isBlank) return;
    if (handled === undefined) return this.drop("Farspoke has nothing that matches it");
    const children = isRecord(this.value) ? Object.keys(this.value).map((key) => this.at(key)) : this.items();
    for (const child of children) child.dropTheRest();
  }

  #note(type: Note["type"], message: string): void {
    const { from, notes } = this.#reading;
    const place = { source: from.source, line: from.lineOf(this.#path), field: formatPath(this.#path) };
    notes.push({ type, ...place, object: describeRef(refOf(from.object)), message });
  }
}
