import { toYaml } from "../../src/manifest/write.ts";

export function toYamlStream(values: readonly unknown[]): string {
  return values.map(toYaml).join("---\n");
}
