/** The API server's record of writes, without their bodies. */
import { readFile } from "node:fs/promises";

export interface Write {
  /** Who authenticated. */
  user: string;
  /** Whom they impersonated, if anyone. */
  as?: string;
  /** `create`, `update`, `patch` (an apply too), `delete` or `deletecollection`. */
  verb: string;
  /** Plural, such as `secrets`. */
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  /** The HTTP status of the answer. */
  code: number;
}

export const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    { level: "None", users: ["system:apiserver"] },
    { level: "Metadata", verbs: ["create", "update", "patch", "delete", "deletecollection"] },
  ],
};

/** The writes that match every field of `filter`, oldest first. Dry runs are left out. */
export async function readWrites(path: string, filter: Partial<Write>): Promise<Write[]> {
  const wholeLines = (await readFile(path, "utf8")).split("\n").slice(0, -1);
  const wanted = Object.entries(filter) as [keyof Write, unknown][];
  return wholeLines
    .map((line) => JSON.parse(line))
    .filter((event) => !event.requestURI.includes("dryRun="))
    .map(({ user, impersonatedUser, verb, objectRef, responseStatus }): Write => ({
      user: user.username,
      as: impersonatedUser?.username,
      verb,
      resource: objectRef?.resource,
      subresource: objectRef?.subresource,
      namespace: objectRef?.namespace,
      name: objectRef?.name,
      code: responseStatus?.code,
    }))
    .filter((write) => wanted.every(([field, value]) => write[field] === value));
}
