/** CEL expressions over JSON, within a budget. */
import type { Environment } from "@marcbachmann/cel-js";
import { Budget } from "./budget.ts";
import { explain } from "./cel/explain.ts";
import { createEnvironment } from "./cel/functions.ts";
import { limitTypeOf, meterEvaluator, meterNode, nodesOf } from "./cel/meter.ts";
import { MAX_EXPRESSION_LENGTH, NAMESPACE_STAND_IN, replaceReservedNames } from "./cel/source.ts";
import { fromJson, toJson } from "./cel/values.ts";
import { LimitError, TemplateError } from "./errors.ts";

export { Budget, LimitError, TemplateError };

/** Names and their JSON values. A value must not be changed while one budget is in use with it. */
export type Scope = Record<string, unknown>;

/** Gives plain JSON, which may be shared with earlier results: do not change it. */
export type Expression = (scope: Scope, budget: Budget) => unknown;

/** The library keeps every type that it meets, so an environment is replaced after this much work. */
const COST_PER_ENVIRONMENT = 20_000_000;

/** Compiling is charged by the memory that it keeps. */
const USE_COST = 40;
const NODE_COST = 40;

let environment: Environment | undefined;
let environmentCost = 0;

/** Evaluation is synchronous, so there is one budget in use at a time. */
const idle = new Budget({ cost: Infinity, expressionCost: Infinity });
let active = idle;
const activeBudget = (): Budget => active;

interface Program {
  evaluate(context: object): unknown;
  names: string[];
}

/** What lasts as long as a pass: programs by their text, converted scopes, and each expression's last result. */
interface Memory {
  programs: Map<string, Program>;
  converted: WeakMap<object, unknown>;
  results: WeakMap<Expression, { inputs: unknown[]; result: unknown }>;
}
const memories = new WeakMap<Budget, Memory>();

function memoryOf(budget: Budget): Memory {
  let memory = memories.get(budget);
  if (!memory) {
    memories.set(budget, memory = { programs: new Map(), converted: new WeakMap(), results: new WeakMap() });
  }
  return memory;
}

export interface CompileOptions {
  /** Pays for compiling. Share one among a resource's expressions, to bound them all and compile each text once. */
  budget?: Budget;
  /** How many characters come before the expression in the string that error positions count in. */
  offset?: number;
}

/** Compiling and evaluating throw `TemplateError` or `LimitError`. */
export function compileExpression(
  text: string,
  { budget = new Budget(), offset = 0 }: CompileOptions = {},
): Expression {
  const { evaluate, names } = compile(text, budget, offset);
  const keys = names.map((name) => name === NAMESPACE_STAND_IN ? "namespace" : name);

  return function expression(scope, budget): unknown {
    const memory = memoryOf(budget);
    // An expression that does not read `namespace` runs once for all of them.
    const inputs = keys.map((key) => Object.hasOwn(scope, key) ? scope[key] : undefined);
    const last = memory.results.get(expression);
    if (last?.inputs.every((input, index) => input === inputs[index])) return last.result;

    const costBefore = budget.cost;
    try {
      (active = budget).beginExpression();
      const context = new Map(names.map((name, index) => [name, fromJson(inputs[index], memory.converted)]));
      const result = toJson(evaluate(context), budget);
      memory.results.set(expression, { inputs, result });
      return result;
    } catch (error) {
      throw explain(error, offset);
    } finally {
      active = idle;
      environmentCost += budget.cost - costBefore;
    }
  };
}

function compile(text: string, budget: Budget, offset: number): Program {
  if (!environment || environmentCost > COST_PER_ENVIRONMENT) {
    meterEvaluator(environment = createEnvironment(activeBudget), activeBudget);
    environmentCost = 0;
  }
  try {
    if (text.length > MAX_EXPRESSION_LENGTH) {
      throw new LimitError(`an expression exceeds the limit of ${MAX_EXPRESSION_LENGTH} characters`);
    }
    budget.beginExpression();
    budget.addCost(USE_COST + text.length / 4);
    const { programs } = memoryOf(budget);
    if (programs.has(text)) return programs.get(text)!;
    environmentCost += text.length;
    const evaluate = environment.parse(replaceReservedNames(text));
    const nodes = nodesOf(evaluate.ast);
    budget.addCost(nodes.length * NODE_COST);
    nodes.forEach(limitTypeOf);
    const { error } = evaluate.check();
    if (error) throw error;
    for (const node of nodes) meterNode(node, activeBudget);
    const names = new Set(nodes.filter(({ op }) => op === "id").map(({ args }) => String(args)));
    const program = { evaluate, names: [...names] };
    programs.set(text, program);
    return program;
  } catch (error) {
    throw explain(error, offset);
  }
}
