/** Removes from a custom resource's status what looks like a problem and is the desired state. */
import type { KubeObject } from "../api/object.ts";
import { parseConditions } from "./conditions.ts";
import { type JsonRecord, readRecord, readRecords, readString } from "./json.ts";

/** Returns the status of `object` without the fields and conditions that must not count against it. */
export function omitIntendedStates({ spec, status }: KubeObject): JsonRecord {
  const fields = { ...readRecord(status) };
  for (const key of ["phase", "state"]) {
    // A controller reports the state that the spec asks for, such as `Unavailable` for maintenance.
    if (typeof fields[key] === "string" && fields[key] === readRecord(spec)[key]) delete fields[key];
  }
  if (!isAtChosenVersion(fields)) return fields;
  // What is pending or missing then concerns the next version, or the means by which this one was installed.
  const isAboutOtherVersion = (value: unknown): boolean => /(Pending|Missing)$/.test(readString(value) ?? "");
  return {
    ...fields,
    state: isAboutOtherVersion(fields.state) ? undefined : fields.state,
    conditions: readRecords(fields.conditions).filter(({ type }) => !isAboutOtherVersion(type)),
  };
}

/** Reports whether `status` names an installed version that is the current one, or whose successor needs approval. */
function isAtChosenVersion(status: JsonRecord): boolean {
  const key = Object.keys(status).find((name) => /^installed[A-Z]/.test(name) && readString(status[name]));
  if (!key) return false;
  return status[key] === status[key.replace("installed", "current")] ||
    parseConditions(status).some((condition) =>
      condition.status === "True" && /Approval$/.test(condition.reason ?? "")
    );
}
