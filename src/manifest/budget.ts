/** What one pass may spend on templates and decompression. */
import { LimitError } from "./errors.ts";
import { formatBytes } from "./limits.ts";

export interface BudgetLimits {
  /** CEL cost of the whole pass. A step costs 1, and so do 16 bytes that it reads or builds. */
  cost: number;
  /** CEL cost of one expression, evaluated once. */
  expressionCost: number;
  objects: number;
  /** The JSON size of the objects, which a pass holds all at once: keep it well under the pod's memory. */
  outputBytes: number;
}

const DEFAULT_LIMITS: Readonly<BudgetLimits> = {
  cost: 5_000_000,
  expressionCost: 1_000_000,
  objects: 200_000,
  outputBytes: 256 * 2 ** 20,
};

/** Make one for each pass. Every method throws `LimitError` once its limit is passed. */
export class Budget {
  readonly limits: Readonly<BudgetLimits>;
  #cost = 0;
  #costBeforeExpression = 0;
  #objects = 0;
  #outputBytes = 0;

  constructor(limits: Partial<BudgetLimits> = {}) {
    this.limits = { ...DEFAULT_LIMITS, ...limits };
  }

  get cost(): number {
    return this.#cost;
  }

  beginExpression(): void {
    this.#costBeforeExpression = this.#cost;
  }

  addCost(cost: number): void {
    const { cost: total, expressionCost } = this.limits;
    const expressionEnd = this.#costBeforeExpression + expressionCost;
    this.#cost += cost;
    if (this.#cost > expressionEnd) {
      this.#cost = expressionEnd; // The work that was refused is not done.
      throw new LimitError(`the expression's CEL cost exceeds the limit of ${expressionCost}`);
    }
    if (this.#cost > total) throw new LimitError(`the CEL cost of one pass exceeds the limit of ${total}`);
  }

  addObjects(count: number): void {
    if ((this.#objects += count) > this.limits.objects) {
      throw new LimitError(`the objects of one resource exceed the limit of ${this.limits.objects}`);
    }
  }

  addOutput(bytes: number): void {
    if ((this.#outputBytes += bytes) > this.limits.outputBytes) {
      throw new LimitError(
        `the objects add up to more than the limit of ${formatBytes(this.limits.outputBytes)}`,
      );
    }
  }
}
