/** Writes YAML that kubectl, and `readDocuments`, read back as the same value. */
import { defineScalarTag, dump, DUMP_SCHEMA, NOT_RESOLVED } from "js-yaml";
import { resolvePlainScalar } from "./yaml-scalar.ts";

/** Makes the writer quote every string that kubectl would take for something else. */
const kubectlScalar = defineScalarTag("!kubectl", {
  implicit: true,
  resolve: (text) => typeof resolvePlainScalar(text) === "string" ? NOT_RESOLVED : text,
  identify: () => false,
});

const schema = DUMP_SCHEMA.withTags(kubectlScalar);

export function toYaml(value: unknown): string {
  return dump(value, { schema, noRefs: true, lineWidth: -1, skipInvalid: true, quoteStyle: "double" });
}
