import { farspokeTemplate } from "../contenders/farspoke.ts";
import { floor } from "../contenders/floor.ts";
import { templateJob } from "../harness/jobs.ts";
import { namespaceNames } from "../harness/objects.ts";
import { race } from "../harness/race.ts";
import { scenario } from "../harness/scenario.ts";

export default scenario({
  name: "template",
  summary: "A fan-out by template: a different ConfigMap in each namespace",
  sizes: { namespaces: [1000, 20] },
  run({ sizes, runs }) {
    const namespaces = namespaceNames(sizes.namespaces);
    return race({
      contenders: [floor, farspokeTemplate],
      cluster: { namespaces },
      job: (name) => templateJob(name, namespaces),
      runs,
      judged: true,
    });
  },
});
