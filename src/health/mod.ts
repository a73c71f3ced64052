/** Health assessment of Kubernetes objects. Every function is pure: it performs no I/O and reads no clock. */
export { computeHealth, hasHealthRules, type HealthContext } from "./compute.ts";
export { type CrdVersionSummary, summarizeCrdVersion } from "./crd.ts";
export { diagnosePod, type PodDiagnosis } from "./pod.ts";
export { redactSecrets } from "./redact.ts";
export { findStaleStatus } from "./staleness.ts";
export type { Health } from "./verdict.ts";
