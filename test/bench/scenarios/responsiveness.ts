import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../../../src/api/object.ts";
import { createAuthority } from "../../support/authority.ts";
import { bundle, resource, Resources, startAgent } from "../harness/agent.ts";
import { Cluster } from "../harness/cluster.ts";
import { fanOut } from "../harness/fanned-out.ts";
import { configMaps, fanoutJob } from "../harness/jobs.ts";
import { configMap, namespaceNames, randomText, SOURCE_NAMESPACE } from "../harness/objects.ts";
import { verify } from "../harness/observer.ts";
import { atMost, latencyTable, progress, times } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { percentile } from "../harness/statistics.ts";
import { Watch } from "../harness/watch.ts";

type Probe = () => Promise<number>;

/** From the start of `act` until a watch shows what it should lead to. */
async function timeUntil(
  watch: Watch,
  holds: (object: KubeObject) => boolean,
  act: () => unknown,
): Promise<number> {
  const startedAt = performance.now();
  const [endedAt] = await Promise.all([
    watch.until(({ object }) => holds(object), () => "the agent to react"),
    act(),
  ]);
  return endedAt - startedAt;
}

function writeProbe({ client }: Cluster): Probe {
  return async () => {
    const startedAt = performance.now();
    await client.apply(configMap("default", "single-write", randomText(1024)));
    return performance.now() - startedAt;
  };
}

async function driftProbe(cluster: Cluster): Promise<Probe> {
  // A different object each time: changing one over and over is a fight, which backs off.
  const objects = configMaps("drift", 200);
  await (await Resources.open(cluster, "Bundle")).applyUntilReady([bundle("drift", objects)]);
  const options = { whole: true, namespace: SOURCE_NAMESPACE };
  const watch = cluster.resources.use(await Watch.open(cluster.admin, objects[0]!, options));
  let turn = 0;
  return () => {
    const victim = objects[turn++ % objects.length]!;
    const repaired = ({ metadata, data }: KubeObject): boolean =>
      metadata.name === victim.metadata.name && JSON.stringify(data) === JSON.stringify(victim.data);
    return timeUntil(watch, repaired, () => cluster.admin.patch(victim, { data: { value: "drifted" } }));
  };
}

async function injectionProbe(cluster: Cluster): Promise<Probe> {
  const { admin } = cluster;
  const source = { kind: "ConfigMap", namespace: "default", name: "ca", key: "value" };
  const labels = { inject: "bench" };
  // With no rules, the hook is never called.
  const hook = { name: "bench.example.com", sideEffects: "None", admissionReviewVersions: ["v1"] };
  const target = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "bench", labels },
    webhooks: [{ ...hook, clientConfig: { url: "https://127.0.0.1/" } }],
  };
  const publish = (cert: string): Promise<string> =>
    admin.apply(configMap(source.namespace, source.name, cert));
  await Promise.all([admin.apply(target), publish((await createAuthority()).cert)]);
  await (await Resources.open(cluster, "CAInjection")).applyUntilReady([
    resource("CAInjection", { name: "bench" }, {
      source,
      targetSelector: { matchLabels: labels },
      overlap: "0s",
    }),
  ]);
  const watch = cluster.resources.use(await Watch.open(admin, target, { whole: true }));
  return async () => {
    const { cert } = await createAuthority();
    return timeUntil(
      watch,
      (object) => JSON.stringify(object.webhooks).includes(btoa(cert)),
      () => publish(cert),
    );
  };
}

export default scenario({
  name: "responsiveness",
  summary: "Drift repair and CA injection while a large fan-out is being updated",
  sizes: { namespaces: [10_000, 100], samples: [60, 3] },
  async run({ sizes }) {
    await using cluster = await Cluster.start({ namespaces: namespaceNames(sizes.namespaces) });
    await startAgent(cluster);
    const { name, source } = await fanOut(cluster);
    using copies = await Watch.open(cluster.admin, source);
    const probes = [writeProbe(cluster), await driftProbe(cluster), await injectionProbe(cluster)];
    const series = probes.map((): number[] => []);

    for (let turn = 0; series.some(({ length }) => length < sizes.samples);) {
      progress(`a pass begins, with ${series[0]!.length} samples taken`);
      const { source, objects } = fanoutJob(name, cluster.namespaces);
      let written = 0;
      const sample = async (): Promise<void> => {
        // Each sample begins while copies are still being written.
        for (; written < objects.length; turn++) {
          series[turn % probes.length]!.push(await probes[turn % probes.length]!());
          await sleep(10);
        }
      };
      const first = copies.until(
        ({ object }) => object.metadata.namespace !== SOURCE_NAMESPACE,
        () => "a copy",
      );
      const all = copies.until(
        ({ object }) => object.metadata.namespace !== SOURCE_NAMESPACE && ++written === objects.length,
        () => `${objects.length - written} copies`,
      );
      await Promise.all([all, first.then(sample), cluster.admin.apply(source)]);
      await verify(cluster.admin, objects);
    }
    const [write, drift, injection] = series as [number[], number[], number[]];
    const toWrite = (samples: number[]): number => percentile(samples, 0.95) / percentile(write, 0.95);
    return {
      tables: [
        latencyTable("During the pass", {
          "a single write": write,
          "drift repair": drift,
          "CA injection": injection,
        }),
      ],
      verdicts: [
        atMost("drift repair p95, to a single write's", toWrite(drift), 10, times),
        atMost("CA injection p95, to a single write's", toWrite(injection), 10, times),
      ],
    };
  },
});
