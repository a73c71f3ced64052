import { capsule } from "../contenders/capsule.ts";
import { farspokeTenant } from "../contenders/farspoke.ts";
import { floor } from "../contenders/floor.ts";
import { chosen } from "../contenders/peer.ts";
import { fanoutJob } from "../harness/jobs.ts";
import { namespaceNames } from "../harness/objects.ts";
import { race } from "../harness/race.ts";
import { scenario } from "../harness/scenario.ts";

export default scenario({
  name: "tenant",
  summary: "One Secret into a tenant's namespaces by a Fanout, which impersonates",
  sizes: { namespaces: [1000, 20] },
  run(settings) {
    const namespaces = namespaceNames(settings.sizes.namespaces);
    return race({
      contenders: [floor, farspokeTenant, ...chosen([capsule], settings)],
      cluster: { namespaces },
      job: (name) => fanoutJob(name, namespaces),
      runs: settings.runs,
      judged: true,
    });
  },
});
