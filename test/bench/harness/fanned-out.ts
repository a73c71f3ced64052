import { copyOf, fanout, Resources } from "./agent.ts";
import type { Cluster } from "./cluster.ts";
import { type FanoutJob, fanoutJob } from "./jobs.ts";
import { untilQuiet } from "./usage.ts";

/** Has a running agent copy a Secret into every namespace, and waits until it rests. */
export async function fanOut(cluster: Cluster): Promise<FanoutJob> {
  const job = fanoutJob("copy", cluster.namespaces);
  const resources = await Resources.open(cluster, "ClusterFanout");
  await cluster.admin.apply(job.source);
  const owner = fanout("ClusterFanout", job.name, copyOf(job.source));
  await cluster.observer.time(job.objects, "present", () => resources.applyUntilReady([owner]));
  await untilQuiet(500);
  return job;
}

/** Gives that Secret new content, and waits for every copy. */
export async function rotate(cluster: Cluster, { name }: FanoutJob): Promise<FanoutJob> {
  const job = fanoutJob(name, cluster.namespaces);
  await cluster.observer.time(job.objects, "present", () => cluster.admin.apply(job.source));
  return job;
}
