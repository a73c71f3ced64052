/** The fan-out and the Bundles at other sizes. They have no target: cost should follow the work. */
import { farspokeBundledSecrets } from "../contenders/farspoke.ts";
import { floor } from "../contenders/floor.ts";
import { bundleJob, configMaps } from "../harness/jobs.ts";
import { race } from "../harness/race.ts";
import { type Scenario, scenario } from "../harness/scenario.ts";
import { raceBundles } from "./bundles.ts";
import { raceFanout } from "./fanout.ts";

const shapes: Scenario[] = [
  scenario({
    name: "few-namespaces",
    summary: "A fan-out so small that fixed costs show",
    sizes: { namespaces: [10, 3], bytes: [1024, 1024] },
    run: (settings) => raceFanout(settings),
  }),
  scenario({
    name: "many-namespaces",
    summary: "A fan-out at ten times the usual size",
    sizes: { namespaces: [10_000, 40], bytes: [1024, 1024] },
    run: (settings) => raceFanout(settings, { peers: [] }),
  }),
  scenario({
    name: "large-secret",
    summary: "A fan-out of a Secret near the size limit",
    sizes: { namespaces: [50, 3], bytes: [900_000, 900_000] },
    run: (settings) => raceFanout(settings),
  }),
  scenario({
    name: "far-server",
    summary: "A fan-out through an API server that is a long round trip away",
    sizes: { namespaces: [1000, 20], bytes: [1024, 1024], "round-trip-ms": [50, 50] },
    run: (settings) =>
      raceFanout(settings, { peers: [], cluster: { roundTripMs: settings.sizes["round-trip-ms"] } }),
  }),
  scenario({
    name: "one-bundle",
    summary: "All the objects in one Bundle",
    sizes: { objects: [500, 20], bundles: [1, 1] },
    run: (settings) => raceBundles(settings, false),
  }),
  scenario({
    name: "secret-refs",
    summary: "Bundles whose objects are in Secrets, which are written on the clock",
    sizes: { objects: [500, 20], bundles: [10, 2] },
    run: ({ sizes, runs }) =>
      race({
        contenders: [floor, farspokeBundledSecrets],
        cluster: {},
        job: (name) => bundleJob(name, configMaps(name, sizes.objects), sizes.bundles),
        runs,
        judged: false,
      }),
  }),
  scenario({
    name: "many-owners",
    summary: "A Bundle for each object",
    sizes: { objects: [500, 10], bundles: [500, 10] },
    run: (settings) => raceBundles(settings, false),
  }),
];

export default shapes;
