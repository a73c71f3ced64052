import { isRecord, type KubeObject } from "../api/object.ts";

export const JOB_GROUP_KIND = "Job.batch";

const JOB_LABELS = /^(batch\.kubernetes\.io\/)?(controller-uid|job-name)$/;

/** Takes out of a Job the selector and labels that its cluster gave it, and would refuse on another. */
export function dropJobIdentity({ metadata, spec }: KubeObject): void {
  if (!isRecord(spec) || spec.manualSelector) return;
  delete spec.selector;
  const pod = isRecord(spec.template) && isRecord(spec.template.metadata) ? spec.template.metadata : {};
  for (const labels of [metadata.labels, pod.labels].filter(isRecord)) {
    for (const key of Object.keys(labels)) if (JOB_LABELS.test(key)) delete labels[key];
  }
}

/** Returns the result of a Job or Pod, or undefined if it has not ended. */
export function getRunResult({ status }: KubeObject): "Complete" | "Failed" | undefined {
  const { phase, conditions } = (status ?? {}) as {
    phase?: string;
    conditions?: { type: string; status: string }[];
  };
  if (phase) return phase === "Succeeded" ? "Complete" : phase === "Failed" ? phase : undefined;
  return (["Complete", "Failed"] as const).find((result) =>
    conditions?.some(({ type, status }) => type === result && status === "True")
  );
}
