/** A route's input, from a request's path, query string and body. */
import type { Context } from "hono";
import type * as v from "valibot";
import { MAX_BODY_BYTES, MAX_LARGE_BODY_BYTES, type Route } from "../../api/hub-api.ts";
import { isRecord } from "../../api/object.ts";
import { isRawNumber, isSchemaBound, parseExactly } from "../../manifest/exact-json.ts";
import { MAX_DEPTH } from "../../manifest/limits.ts";
import { validate } from "../../manifest/validate.ts";
import { invalid, Refusal } from "../refusal.ts";

/** As deep as a file may be, inside the request that holds it. */
const MAX_NESTING = MAX_DEPTH + 2;

export async function inputOf(context: Context, route: Route): Promise<unknown> {
  const query = queryOf(context);
  if (route.method !== "GET" && Object.keys(query).length > 0) {
    throw invalid(`${route.method} takes its fields in a JSON body, not in the query string`);
  }
  const fields = route.method === "GET"
    ? Object.fromEntries(
      Object.entries(query).map(([name, text = ""]) => [name, typed(route.input.entries[name], text)]),
    )
    : await bodyOf(context, route.largeBody ? MAX_LARGE_BODY_BYTES : MAX_BODY_BYTES);
  checkValues(fields, []);
  return validate(route.input, { ...fields, ...context.req.param() });
}

/** Hono would give the first of several values, and PostgreSQL takes no text with a NUL. */
function queryOf({ req }: Context): Record<string, string | undefined> {
  for (const [name, values = []] of Object.entries(req.queries())) {
    if (values.length > 1) throw invalid(`The query parameter ${name} is given more than once`);
    if (values[0]?.includes("\0")) throw invalid(`The query parameter ${name} must not hold a NUL`);
  }
  return req.query();
}

/** The hub stores numbers as doubles, so it takes the integers that a file may hold and no others. */
function checkValues(value: unknown, path: string[]): void {
  if (typeof value !== "object" || value === null) return;
  if (path.length > MAX_NESTING) throw invalid(`The body must be nested at most ${MAX_NESTING} levels deep`);
  for (const [key, child] of Object.entries(value)) {
    path.push(key);
    if (!isRawNumber(child)) checkValues(child, path);
    else if (isSchemaBound(path)) Reflect.set(value, key, Number(child.rawJSON));
    else {
      throw invalid(`The integer at "${key.slice(0, 64)}" is so large that it would lose digits: quote it`);
    }
    path.pop();
  }
}

/** A query string holds only text, so a field whose schema wants a number is turned into one. */
function typed(schema: (v.GenericSchema & { wrapped?: v.GenericSchema }) | undefined, text: string): unknown {
  return (schema?.wrapped ?? schema)?.type === "number" && /^-?\d+$/.test(text) ? Number(text) : text;
}

async function bodyOf({ req }: Context, limit: number): Promise<Record<string, unknown>> {
  const tooLarge = (): Refusal =>
    new Refusal(413, "TooLarge", `The request exceeds the limit of ${limit} bytes`);
  if (Number(req.header("content-length")) > limit) throw tooLarge();
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const part of req.raw.body ?? []) {
    if ((size += part.length) > limit) throw tooLarge();
    parts.push(part);
  }
  try {
    const body = size === 0 ? {} : parseExactly(Buffer.concat(parts).toString());
    if (isRecord(body)) return body;
  } catch { /* The parser's own message would quote the body. */ }
  throw invalid("The body must be a JSON object");
}
