/** Constructors for workloads that run on a test node. `path` is `NAMESPACE/NAME`. */
import { object } from "../objects.ts";
import type { LiveObject } from "../site.ts";
import { BUSYBOX_IMAGE } from "./cluster.ts";

type Fields = Record<string, unknown>;

export interface WorkloadOptions {
  /** Fields of the only container, which is named `main` and by default runs `BUSYBOX_IMAGE`. */
  container?: Fields;
  podSpec?: Fields;
  /** Fields of the workload's own spec. */
  spec?: Fields;
  annotations?: Record<string, string>;
}

/** @returns A template with the label `app=NAME`. */
export function createPodTemplate(path: string, { container, podSpec }: WorkloadOptions = {}) {
  return {
    metadata: { labels: { app: path.split("/").at(-1)! } },
    spec: {
      terminationGracePeriodSeconds: 1,
      containers: [{ name: "main", image: BUSYBOX_IMAGE, ...container }],
      ...podSpec,
    },
  };
}

export function createWorkload(
  kind: "Deployment" | "StatefulSet" | "DaemonSet",
  path: string,
  options: WorkloadOptions = {},
): LiveObject {
  const template = createPodTemplate(path, options);
  return object("apps/v1", kind, path, {
    metadata: { annotations: options.annotations },
    spec: { selector: { matchLabels: template.metadata.labels }, template, ...options.spec },
  });
}

export function createDeployment(path: string, options?: WorkloadOptions): LiveObject {
  return createWorkload("Deployment", path, options);
}

/** @returns A Job that runs the shell command `script` once, with no retry. */
export function createJob(path: string, script: string, options: WorkloadOptions = {}): LiveObject {
  const template = createPodTemplate(path, {
    container: { command: ["sh", "-c", script], ...options.container },
    podSpec: { restartPolicy: "Never", ...options.podSpec },
  });
  return object("batch/v1", "Job", path, {
    metadata: { annotations: options.annotations },
    spec: { backoffLimit: 0, template, ...options.spec },
  });
}
