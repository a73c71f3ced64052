/** Recognises an ExternalSecret that only copies one Secret of the same cluster. */
import * as v from "valibot";
import type { Copy } from "../../api/fanout.ts";
import type { Context } from "./converter.ts";
import type { Field } from "./field.ts";

/** A store with `conditions` limits who may read it, which a copy would not. */
const localStore = v.strictObject({
  provider: v.strictObject({
    kubernetes: v.strictObject({
      remoteNamespace: v.optional(v.string(), "default"),
      server: v.optional(v.object({
        url: v.optional(
          v.pipe(
            v.string(),
            v.regex(/^(https:\/\/)?kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?\/?$/),
          ),
        ),
      })),
      auth: v.optional(v.unknown()),
    }),
  }),
  refreshInterval: v.optional(v.unknown()),
});

/** The server fills these in with their defaults. */
const unchangedValue = {
  key: v.pipe(v.string(), v.excludes("/")),
  conversionStrategy: v.optional(v.literal("Default")),
  decodingStrategy: v.optional(v.literal("None")),
  metadataPolicy: v.optional(v.literal("None")),
  nullBytePolicy: v.optional(v.literal("Ignore")),
};

/** Strict throughout: any field that is not understood rules a copy out. */
const copying = v.strictObject({
  secretStoreRef: v.strictObject({ kind: v.literal("ClusterSecretStore"), name: v.string() }),
  refreshInterval: v.optional(v.pipe(v.string(), v.regex(/[1-9]/))),
  refreshPolicy: v.optional(v.literal("Periodic")),
  target: v.optional(v.strictObject({
    name: v.optional(v.string()),
    creationPolicy: v.optional(v.literal("Owner")),
    deletionPolicy: v.optional(v.picklist(["Retain", "Delete"])),
    template: v.optional(v.strictObject({
      type: v.string(),
      engineVersion: v.optional(v.string()),
      mergePolicy: v.optional(v.string()),
      metadata: v.optional(v.strictObject({})),
    })),
  })),
  dataFrom: v.optional(v.array(v.strictObject({ extract: v.strictObject(unchangedValue) })), []),
  data: v.optional(
    v.array(v.strictObject({
      secretKey: v.string(),
      remoteRef: v.strictObject({ ...unchangedValue, property: v.string() }),
    })),
    [],
  ),
});

export function plainCopy(externalSecretSpec: Field, context: Context): Copy | undefined {
  const parsed = v.safeParse(copying, externalSecretSpec.value);
  if (!parsed.success) return undefined;
  const { secretStoreRef, data, dataFrom, target } = parsed.output;
  const store = v.safeParse(
    localStore,
    context.objects("ClusterSecretStore.external-secrets.io").find(({ metadata }) =>
      metadata.name === secretStoreRef.name
    )?.spec,
  );
  const names = new Set([
    ...dataFrom.map(({ extract }) => extract.key),
    ...data.map(({ remoteRef }) => remoteRef.key),
  ]);
  const renamesKeys = data.some(({ secretKey, remoteRef }) => secretKey !== remoteRef.property);
  if (!store.success || names.size !== 1 || renamesKeys) return undefined;
  return {
    apiVersion: "v1",
    kind: "Secret",
    namespace: store.output.provider.kubernetes.remoteNamespace,
    name: [...names][0],
    keys: dataFrom.length > 0 ? undefined : data.map(({ secretKey }) => secretKey),
    optional: target?.deletionPolicy === "Delete" || undefined,
  };
}
