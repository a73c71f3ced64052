/**
 * Makes cel-js pay for its work before it does it. The library has no cost model, so this hooks the two
 * places that all work passes through: the evaluator's `run`, and each node's `handle`. Both are internal,
 * which is why its version is pinned and test/manifest/budget.test.ts tries every way round them.
 */
import { type Environment, Optional } from "@marcbachmann/cel-js";
import type { Budget } from "../budget.ts";
import { LimitError, TemplateError } from "../errors.ts";
import { MAX_DEPTH, TOO_DEEP } from "../limits.ts";
import { matches, parseJson } from "./functions.ts";
import { BYTES_PER_COST } from "./values.ts";

export interface Node {
  op: string;
  args: unknown;
  pos: number;
  input: string;
  meta: { check(...operands: unknown[]): { name: string } };
  handle?: (...operands: unknown[]) => unknown;
  /** Set here, on what a macro loops over. */
  isRange?: boolean;
  setMeta(key: "evaluate", evaluate: (evaluator: Evaluator, node: Node, context: unknown) => unknown): void;
  evaluate(evaluator: Evaluator, node: Node, context: unknown): unknown;
}

interface Evaluator {
  run(node: Node, context: unknown): unknown;
  tryEval(node: Node, context: unknown): unknown;
}

const LOOPS = new Set(["all", "exists", "exists_one", "map", "filter"]);
const SEARCHES = new Set(["contains", "indexOf", "lastIndexOf", "split"]);
const MAX_TYPE_LENGTH = 512;
const CALL_COST = 4;
const ERROR_COST = 200;
const TIME_ZONE_COST = 5000;

export function meterEvaluator(environment: Environment, budget: () => Budget): void {
  function hook(this: Evaluator): boolean {
    this.run = function (node, context): unknown {
      budget().addCost(1);
      const value = node.evaluate(this, node, context);
      if (node.isRange && value instanceof Map) budget().addCost(value.size / 4);
      return value;
    };
    // `||`, `&&`, `all` and `exists` go on after an error, but must not after this one.
    this.tryEval = function (node, context): unknown {
      try {
        return this.run(node, context);
      } catch (error) {
        if (error instanceof LimitError) throw error;
        budget().addCost(ERROR_COST + node.input.length / 4);
        return error;
      }
    };
    return true;
  }
  environment.registerFunction("meter(): bool", hook).evaluate("meter()");
}

/** Every node of a parsed expression. A macro's expansion shares them. */
export function nodesOf(tree: unknown, found: Node[] = []): Node[] {
  if (Array.isArray(tree)) { for (const branch of tree) nodesOf(branch, found); }
  else if (typeof tree === "object" && tree !== null && "op" in tree) {
    found.push(tree as Node);
    nodesOf((tree as Node).args, found);
  }
  return found;
}

/** Call it before the type check, which spells out types: `{x: x}` in a chain doubles their length each time. */
export function limitTypeOf({ op, meta }: Node): void {
  if (op !== "map" && op !== "list") return;
  const { check } = meta;
  meta.check = (...operands) => {
    const type = check(...operands);
    if (type.name.length > MAX_TYPE_LENGTH) throw new LimitError("lists and maps are nested too deeply");
    return type;
  };
}

/** Call it once the expression is type-checked, which is when `handle` is set. */
export function meterNode(node: Node, budget: () => Budget): void {
  const { op, handle } = node;
  if (op === "map") return node.setMeta("evaluate", buildMap);
  if (op === "call" || op === "rcall") {
    const [name, receiver] = node.args as [string, Node];
    if (op === "rcall" && LOOPS.has(name)) receiver.isRange = true;
    if (!handle) return;
    node.handle = (...all) => {
      const operands = all[0] as unknown[];
      const [first, second] = operands;
      chargeCall(name, operands, budget());
      if (name === "matches" && typeof first === "string" && typeof second === "string") {
        return matches(first, second, budget());
      }
      return name === "json" && first instanceof Uint8Array ? parseJson(first, budget()) : handle(...all);
    };
  } else if (handle && op !== "." && op !== "?:") {
    node.handle = (left, right, ...rest) => {
      chargeOperator(node, left, right, budget());
      return handle(left, right, ...rest);
    };
  }
}

/** The library's own map literals drop the key `constructor`, and turn ints into strings. */
function buildMap(evaluator: Evaluator, node: Node, context: unknown): Map<unknown, unknown> {
  const map = new Map();
  for (const [keyNode, valueNode] of node.args as [Node, Node][]) {
    const key = evaluator.run(keyNode, context);
    if (typeof key === "object" || map.has(key)) {
      throw new TemplateError("the keys of a map must be distinct strings, ints or bools");
    }
    map.set(key, evaluator.run(valueNode, context));
  }
  return map;
}

function lengthCost(value: unknown): number {
  return typeof value === "string" || value instanceof Uint8Array ? value.length / BYTES_PER_COST : 0;
}

/** The library finds an operand's type by following its first items down, and keeps each type it meets. */
function chargeOperand(value: unknown, budget: Budget): void {
  let depth = 0;
  for (let item = value; Array.isArray(item) || item instanceof Map; item = item.values().next().value) {
    if (++depth > MAX_DEPTH) throw new LimitError(TOO_DEEP);
  }
  budget.addCost(lengthCost(value) + depth * depth);
}

function chargeWhole(value: unknown, budget: Budget, depth: number = 0): void {
  if (depth > MAX_DEPTH) throw new LimitError(TOO_DEEP);
  budget.addCost(1 + lengthCost(value));
  if (value instanceof Optional && value.hasValue()) chargeWhole(value.value(), budget, depth + 1);
  else if (Array.isArray(value)) { for (const item of value) chargeWhole(item, budget, depth + 1); }
  else if (value instanceof Map) { for (const entry of value) chargeWhole(entry, budget, depth + 1); }
}

function chargeOperator({ op, input }: Node, left: unknown, right: unknown, budget: Budget): void {
  if (op === ".?") return;
  if (op === "[]" || op === "[?]") {
    // An optional index that is out of range is an error inside the library.
    const mayFail = op === "[?]" && typeof right !== "string";
    return budget.addCost(lengthCost(right) + (mayFail ? ERROR_COST + input.length / 4 : 0));
  }
  budget.addCost(1);
  chargeOperand(left, budget);
  chargeOperand(right, budget);
  if (op === "+" && Array.isArray(left) && Array.isArray(right)) {
    budget.addCost((left.length + right.length) / 2);
  } else if ((op === "==" || op === "!=") && typeof left === "object" && typeof right === "object") {
    if (left !== null && right !== null) chargeWhole(left, budget);
  } else if (op === "in" && Array.isArray(right)) chargeWhole(right, budget);
}

function chargeCall(name: string, operands: unknown[], budget: Budget): void {
  budget.addCost(CALL_COST);
  for (const operand of operands) chargeOperand(operand, budget);
  const [first, second] = operands;
  const secondLength = typeof second === "string" ? second.length : 0;
  if (name === "join" && Array.isArray(first)) {
    budget.addCost(first.length * lengthCost(second));
    chargeWhole(first, budget);
  } else if (name.startsWith("get") && typeof second === "string") budget.addCost(TIME_ZONE_COST);
  else if (typeof first !== "string") return;
  else if (name === "duration") budget.addCost(20 + first.length ** 3 / BYTES_PER_COST); // Its pattern backtracks.
  else if (name === "size") budget.addCost(first.length / 8);
  else if (SEARCHES.has(name)) {
    const pieces = name === "split" ? first.length / Math.max(1, secondLength) : 0;
    budget.addCost(first.length * secondLength / 128 + pieces / 2);
  }
}
