import type { AuditedWrite } from "../audit-trail.ts";
import { clock, type Violation } from "../history.ts";
import { HOME } from "../model.ts";

const READ_ONLY = new RegExp(
  `^(secrets/${HOME}/|secrets/.*-manifests$|namespaces/[^/]*/(?!farspoke-system$).)`,
);

/** Sources and namespaces are the user's, so an agent never writes one. */
export function writtenSources(writes: AuditedWrite[]): Violation[] {
  return writes.filter(({ id, code }) => code < 300 && READ_ONLY.test(id)).map(({ user, verb, id, at }) => ({
    invariant: "no foreign object is changed",
    evidence: `${user} sent ${verb} for ${id} at ${clock(at)}`,
  }));
}
