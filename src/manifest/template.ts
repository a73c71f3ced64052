/** `${{ CEL }}` in the strings of a parsed object, so that a value can never become structure. */
import { Buffer } from "node:buffer";
import { isRecord } from "../api/object.ts";
import type { EmbeddedObject, ResourceItem } from "../api/owner.ts";
import { Budget } from "./budget.ts";
import { compileExpression, type CompileOptions, type Expression, type Scope } from "./cel.ts";
import { findExpressionEnd } from "./cel/source.ts";
import { type FieldPath, LimitError, ManifestError, TemplateError } from "./errors.ts";
import { formatBytes, MAX_DEPTH, TOO_DEEP } from "./limits.ts";
import { setField } from "./yaml-values.ts";

export { Budget, LimitError, TemplateError };
export type { Scope };

export interface CompiledItem {
  /** The objects share their constant parts with the template and with each other: do not change them. */
  expand(scope: Scope, budget: Budget): EmbeddedObject[];
}

/** Several times what an API server stores. */
const MAX_OBJECT_BYTES = 8 * 2 ** 20;

/** A Secret's `stringData` grows by a third as base64, and is then held twice: in the object and in its JSON. */
const STRING_DATA_WEIGHT = 3;

/** One object being built. */
interface Expansion {
  scope: Scope;
  budget: Budget;
  bytes: number;
}

type Builder = (expansion: Expansion) => unknown;

/**
 * Compiling and expanding throw `TemplateError` or `LimitError`, whose `path` starts inside the item.
 * `budget` pays for compiling: give all items of a resource the same one.
 */
export function compileItem(
  { manifest, template, forEach }: ResourceItem,
  budget: Budget = new Budget(),
): CompiledItem {
  if (!template) {
    if (!manifest) throw new TemplateError("set one of manifest and template");
    return { expand: (_, budget) => (budget.addObjects(1), [manifest]) };
  }
  const list = forEach === undefined ? undefined : compileAt(["forEach"], forEach, { budget });
  const build = compileValue(template, ["template"], budget);
  const constantBytes = sizeOf(template);

  function expandOne(scope: Scope, budget: Budget): EmbeddedObject {
    const expansion = { scope, budget, bytes: constantBytes };
    const object = checkShape((build ? build(expansion) : template) as Record<string, unknown>);
    budget.addOutput(expansion.bytes * (object.stringData ? STRING_DATA_WEIGHT : 1));
    return object;
  }

  return {
    expand(scope, budget): EmbeddedObject[] {
      if (!list) return budget.addObjects(1), [expandOne(scope, budget)];
      const items = list(scope, budget);
      if (!Array.isArray(items)) throw new TemplateError("must give a list", { path: ["forEach"] });
      budget.addObjects(items.length);
      return items.map((item) => expandOne({ ...scope, item }, budget));
    },
  };
}

function checkShape(object: Record<string, unknown>): EmbeddedObject {
  for (const field of ["apiVersion", "kind"]) {
    if (typeof object[field] === "string" && object[field]) continue;
    throw new TemplateError("must give a string", { path: ["template", field] });
  }
  if (!isRecord(object.metadata)) {
    throw new TemplateError("must give a map", { path: ["template", "metadata"] });
  }
  return object as EmbeddedObject;
}

function compileAt(path: FieldPath, text: string, options: CompileOptions): Expression {
  function placed(error: unknown): unknown {
    if (!(error instanceof ManifestError)) return error;
    return new (error instanceof LimitError ? LimitError : TemplateError)(error.problem, { path });
  }
  let expression: Expression;
  try {
    expression = compileExpression(text, options);
  } catch (error) {
    throw placed(error);
  }
  return (scope, budget) => {
    try {
      return expression(scope, budget);
    } catch (error) {
      throw placed(error);
    }
  };
}

/** Undefined for a value that holds no expression and no escape. */
function compileValue(value: unknown, path: FieldPath, budget: Budget): Builder | undefined {
  if (typeof value === "string") {
    return value.includes("${{") ? compileString(value, path, budget) : undefined;
  }
  if (typeof value !== "object" || value === null) return undefined;
  if (path.length > MAX_DEPTH) throw new LimitError(TOO_DEEP, { path: ["template"] });

  const isList = Array.isArray(value);
  const entries = Object.entries(value);
  const builders = entries.flatMap(([key, child]) => {
    const childPath = [...path, isList ? Number(key) : key];
    if (key.includes("${{")) {
      throw new TemplateError("a key cannot hold an expression: build the whole map in one", {
        path: childPath,
      });
    }
    const build = compileValue(child, childPath, budget);
    return build ? [{ key, build }] : [];
  });
  if (builders.length === 0) return undefined;

  return (expansion) => {
    expansion.budget.beginExpression();
    expansion.budget.addCost(1 + builders.length / 2 + entries.length / 4);
    const copy = (isList ? [...value] : { ...value }) as Record<string, unknown>;
    for (const { key, build } of builders) setField(copy, key, build(expansion));
    return copy;
  };
}

function compileString(text: string, path: FieldPath, budget: Budget): Builder {
  const parts: (string | Expression)[] = [];
  let done = 0;
  for (let open = text.indexOf("${{"); open !== -1; open = text.indexOf("${{", done)) {
    if (open > done && text[open - 1] === "$") {
      budget.beginExpression();
      budget.addCost(4);
      parts.push(`${text.slice(done, open)}{{`);
      done = open + 3;
      continue;
    }
    const close = findExpressionEnd(text, open + 3);
    if (close < 0) {
      const problem = `no }} closes the \${{ at character ${
        open + 1
      }: check its quotes, or write $\${{ for the text`;
      throw new TemplateError(problem, { path });
    }
    if (open > done) parts.push(text.slice(done, open));
    parts.push(compileAt(path, text.slice(open + 3, close), { budget, offset: open + 3 }));
    done = close + 2;
  }
  if (done < text.length) parts.push(text.slice(done));

  function evaluate(expression: Expression, expansion: Expansion): unknown {
    const value = expression(expansion.scope, expansion.budget);
    if ((expansion.bytes += sizeOf(value)) <= MAX_OBJECT_BYTES) return value;
    throw new LimitError(`the object exceeds the limit of ${formatBytes(MAX_OBJECT_BYTES)}`, { path });
  }

  const [only] = parts;
  if (parts.length === 1 && typeof only === "function") return (expansion) => evaluate(only, expansion);
  return (expansion) => {
    let joined = "";
    for (const part of parts) {
      const value = typeof part === "string" ? part : evaluate(part, expansion);
      if (typeof value === "object") {
        const what = value === null ? "null" : "a list or a map";
        throw new TemplateError(`${what} cannot be part of a string: use toJson() or toYaml()`, { path });
      }
      joined += value;
    }
    // A joined string is a new copy for each object, as soon as anything reads it.
    expansion.budget.beginExpression();
    expansion.budget.addCost(parts.length + joined.length / 64);
    return joined;
  };
}

const sizes = new WeakMap<object, number>();

/** The bytes of its JSON, in which one character can take six. */
function sizeOf(value: unknown): number {
  const measure = (): number => Buffer.byteLength(JSON.stringify(value));
  if (typeof value !== "object" || value === null) return measure();
  let size = sizes.get(value);
  if (size === undefined) sizes.set(value, size = measure());
  return size;
}
