import * as v from "valibot";
import { duration } from "./duration.ts";
import { described, dnsLabel, dnsSubdomain, rule, text } from "./fields.ts";
import { labelSelector } from "./selector.ts";
import { count, objectProblem, statusFields } from "./status.ts";

const host = v.pipe(
  text,
  v.regex(
    /^(\*\.)?[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?$|^[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:]*$/,
    "must be a DNS name or an IP address",
  ),
);

export const caInjectionSpec = v.pipe(
  v.strictObject({
    source: described(
      v.strictObject({
        kind: v.optional(v.picklist(["Secret", "ConfigMap"]), "Secret"),
        namespace: dnsLabel,
        name: dnsSubdomain,
        key: v.optional(text, "ca.crt"),
      }),
      "Where the CA certificates are; watched.",
    ),
    targetSelector: described(
      labelSelector,
      "The webhook configurations, CRDs and APIServices to inject into.",
    ),
    webhookNameSuffix: v.optional(
      described(dnsSubdomain, "Only hooks whose name ends in these whole DNS labels."),
    ),
    service: v.optional(described(
      v.strictObject({ namespace: dnsLabel, name: dnsLabel }),
      "Also points the targets at this Service.",
    )),
    overlap: v.optional(described(duration, "How long a replaced CA stays trusted."), "24h"),
    issue: v.optional(described(
      v.strictObject({
        validity: v.optional(described(duration, "How long each CA and serving certificate lasts."), "8760h"),
        renewBefore: v.optional(described(duration, "How long before they expire to rotate them."), "720h"),
        dnsNames: v.optional(described(
          v.pipe(v.array(host), v.minLength(1), v.maxLength(64)),
          "Names and IP addresses for the serving certificate, beside those of service.",
        )),
      }),
      "The agent makes and rotates the CA and the serving certificate, in the source Secret.",
    )),
  }),
  rule(
    "!has(self.issue) || has(self.service) || has(self.issue.dnsNames)",
    ({ issue, service }) => !issue || Boolean(service ?? issue.dnsNames),
    "issue needs service or issue.dnsNames",
  ),
  rule(
    "!has(self.issue) || (self.source.kind == 'Secret' && !(self.source.key in ['tls.crt', 'tls.key']))",
    ({ issue, source }) =>
      !issue || (source.kind === "Secret" && !["tls.crt", "tls.key"].includes(source.key)),
    "issue needs a Secret as source, and a key other than tls.crt and tls.key",
  ),
);

export const caInjectionStatus = v.object({
  ...statusFields,
  summary: v.optional(
    described(v.object({ desired: count, applied: count, failed: count }), "Counts of targets."),
  ),
  failures: v.optional(described(v.array(objectProblem), "The first targets that failed.")),
  certificates: v.optional(described(
    v.array(
      v.object({ fingerprint: v.string(), notAfter: v.string(), trustedUntil: v.optional(v.string()) }),
    ),
    "The first CAs of the bundle, by SHA-256. One that was replaced has trustedUntil.",
  )),
  renewAt: v.optional(described(v.string(), "With issue, when the next rotation starts.")),
  lastHandledRotateAt: v.optional(described(v.string(), "The last farspoke.io/rotate-at handled.")),
});

export type CAInjectionSpec = v.InferOutput<typeof caInjectionSpec>;
export type CAInjectionStatus = v.InferOutput<typeof caInjectionStatus>;
