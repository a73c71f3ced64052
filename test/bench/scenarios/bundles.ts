import { farspokeBundles } from "../contenders/farspoke.ts";
import { floor, floorWithBundles } from "../contenders/floor.ts";
import { ocm } from "../contenders/ocm.ts";
import { chosen } from "../contenders/peer.ts";
import { bundleJob, configMaps } from "../harness/jobs.ts";
import { race } from "../harness/race.ts";
import type { Result } from "../harness/report.ts";
import { scenario, type Settings } from "../harness/scenario.ts";

export function raceBundles(settings: Settings<"objects" | "bundles">, judged: boolean): Promise<Result> {
  const { sizes, runs } = settings;
  return race({
    contenders: [floor, floorWithBundles, farspokeBundles, ...chosen([ocm], settings)],
    cluster: {},
    job: (name) => bundleJob(name, configMaps(name, sizes.objects), sizes.bundles),
    runs,
    judged,
  });
}

export default scenario({
  name: "bundles",
  summary: "ConfigMaps of 1 KiB in Bundles, until Ready; an update of all; the cleanup",
  sizes: { objects: [500, 20], bundles: [10, 2] },
  run: (settings) => raceBundles(settings, true),
});
