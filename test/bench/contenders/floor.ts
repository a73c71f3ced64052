import process from "node:process";
import { crds } from "../../../src/api/crd.ts";
import { DEFAULT_AGENT_NAMESPACE } from "../../../src/api/names.ts";
import type { KubeObject } from "../../../src/api/object.ts";
import { waitUntil } from "../../support/wait-until.ts";
import { bundle } from "../harness/agent.ts";
import { collectionPath, inParallel } from "../harness/bare-client.ts";
import type { Contender } from "../harness/contender.ts";
import type { BundleJob, Job } from "../harness/jobs.ts";
import { namespace } from "../harness/objects.ts";

/** Only the writes: nothing is watched, compared or reported. */
export const floor: Contender<Job> = {
  name: "floor",
  role: "floor",
  start: ({ client }) =>
    Promise.resolve({
      pid: process.pid,
      create: ({ objects }) => client.applyAll(objects),
      update: ({ objects }) => client.applyAll(objects),
      remove: ({ objects }) => client.deleteAll(objects),
    }),
};

/** The least that a controller of Bundles could cost: each Bundle, its objects applied as the agent asks, one status. */
export const floorWithBundles: Contender<BundleJob> = {
  name: "floor with Bundles",
  role: "reference",
  async start({ admin, client }) {
    await admin.applyAll([namespace(DEFAULT_AGENT_NAMESPACE), ...crds()]);
    await waitUntil(() => admin.text(collectionPath(bundle("any", []))));
    const bundlesOf = (job: BundleJob): KubeObject[] =>
      job.bundles.map(({ name, objects }) => bundle(name, objects));
    let observedGeneration = 0;
    async function write(job: BundleJob): Promise<void> {
      const bundles = bundlesOf(job);
      await admin.applyAll(bundles);
      await inParallel(job.objects, (object) => client.apply(object, "&fieldValidation=Ignore"));
      const status = { observedGeneration: ++observedGeneration };
      await inParallel(bundles, (one) => client.patch(one, { status }, "/status"));
    }
    return {
      pid: process.pid,
      create: write,
      update: write,
      remove: (job) => admin.deleteAll(bundlesOf(job)).then(() => client.deleteAll(job.objects)),
    };
  },
};
