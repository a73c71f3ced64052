import { capsule } from "../contenders/capsule.ts";
import { configSyncer } from "../contenders/config-syncer.ts";
import { externalSecrets } from "../contenders/external-secrets.ts";
import { farspokeCopy } from "../contenders/farspoke.ts";
import { floor } from "../contenders/floor.ts";
import { chosen } from "../contenders/peer.ts";
import type { ClusterOptions } from "../harness/cluster.ts";
import { fanoutJob } from "../harness/jobs.ts";
import { namespaceNames } from "../harness/objects.ts";
import { race } from "../harness/race.ts";
import type { Result } from "../harness/report.ts";
import { scenario, type Settings } from "../harness/scenario.ts";

interface Shape {
  peers?: typeof configSyncer[];
  cluster?: ClusterOptions;
  judged?: boolean;
}

/** The race of this scenario, which other shapes of it share. */
export function raceFanout(settings: Settings<"namespaces" | "bytes">, shape: Shape = {}): Promise<Result> {
  const { peers = [configSyncer], cluster, judged = false } = shape;
  const namespaces = namespaceNames(settings.sizes.namespaces);
  return race({
    contenders: [floor, farspokeCopy, ...chosen(peers, settings)],
    cluster: { ...cluster, namespaces },
    job: (name) => fanoutJob(name, namespaces, settings.sizes.bytes),
    runs: settings.runs,
    judged,
  });
}

export default scenario({
  name: "fanout",
  summary: "One Secret into many namespaces, until Ready; an update; the cleanup",
  sizes: { namespaces: [1000, 20], bytes: [1024, 1024] },
  run: (settings) => raceFanout(settings, { peers: [configSyncer, externalSecrets, capsule], judged: true }),
});
