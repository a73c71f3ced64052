/** Building blocks of every schema. */
import * as v from "valibot";
import { isRecord } from "./object.ts";

/** A check that a CRD can also make: `cel` says in CEL what `holds` says in TypeScript. */
export function rule<T>(
  cel: string,
  holds: (value: T) => boolean,
  message: string,
): v.CheckAction<T, string> & { cel: string } {
  return Object.assign(v.check(holds, message), { cel });
}

/** A rule that exactly one of `fields` is set. */
export function exactlyOneOf<T extends object>(...fields: (keyof T & string)[]): v.CheckAction<T, string> {
  return rule<T>(
    `[${fields.map((field) => `has(self.${field})`).join(", ")}].exists_one(x, x)`,
    (value) => fields.filter((field) => value[field] !== undefined).length === 1,
    `set exactly one of ${fields.join(", ")}`,
  );
}

export function described<S extends v.GenericSchema>(
  schema: S,
  text: string,
): v.SchemaWithPipe<readonly [S, v.DescriptionAction<v.InferOutput<S>, string>]> {
  return v.pipe(schema, v.description(text));
}

export const text = v.pipe(v.string(), v.minLength(1, "must not be empty"), v.maxLength(253));

export const dnsLabel = v.pipe(
  v.string(),
  v.maxLength(63),
  v.regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, "must be lower-case letters, digits and inner hyphens"),
);

export const dnsSubdomain = v.pipe(
  v.string(),
  v.maxLength(253),
  v.regex(
    /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
    "must be lower-case letters, digits, inner hyphens and dots",
  ),
);

export const labelKey = v.pipe(
  v.string(),
  v.maxLength(317),
  v.regex(
    /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/,
    "must be a label key, such as tier or example.com/tier",
  ),
);

export const labelValue = v.pipe(
  v.string("must be a string: quote it"),
  v.maxLength(63),
  v.regex(/^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$/, "must be letters, digits and inner - _ ."),
);

/** `v.record` takes a list for a map, and drops keys such as `constructor` in silence. This refuses both. */
export function mapOf<V extends v.GenericSchema>(
  key: v.GenericSchema<string>,
  value: V,
): v.GenericSchema<Record<string, v.InferInput<V>>, Record<string, v.InferOutput<V>>> {
  const record = v.record(key, value);
  return {
    ...record,
    "~run"(dataset, config) {
      const reserved = ["__proto__", "constructor", "prototype"].find((name) =>
        Object.hasOwn(dataset.value ?? {}, name)
      );
      const problem = Array.isArray(dataset.value)
        ? "must be a map"
        : reserved && `the key "${reserved}" is reserved`;
      return (problem ? v.never(problem) : record)["~run"](dataset, config);
    },
  };
}

/** `v.looseObject` drops the same keys, and a custom resource may have a field named `prototype`. */
export function withEveryKey<S extends v.GenericSchema<object>>(schema: S): S {
  return {
    ...schema,
    "~run"(dataset, config) {
      const input = dataset.value;
      const result = schema["~run"](dataset, config);
      if (result.typed && isRecord(input)) result.value = { ...input, ...result.value };
      return result;
    },
  };
}

/** Any JSON object, with every key kept. */
export const anyMap = v.custom<Record<string, unknown>>(isRecord, "must be a map");

export const labels = mapOf(labelKey, labelValue);
export const annotations = mapOf(labelKey, v.string());

export const typeFields = {
  apiVersion: described(text, "The API group and version, such as v1 or apps/v1."),
  kind: described(text, "The kind, such as Secret."),
};

/** Metadata as users write it or a server returns it. */
export const objectMeta = v.looseObject({
  name: dnsSubdomain,
  namespace: v.optional(dnsLabel),
  labels: v.optional(labels),
  annotations: v.optional(annotations),
});
