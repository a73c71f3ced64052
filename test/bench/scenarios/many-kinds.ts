import type { KubeObject } from "../../../src/api/object.ts";
import { waitUntil } from "../../support/wait-until.ts";
import { farspokeBundles } from "../contenders/farspoke.ts";
import { floor } from "../contenders/floor.ts";
import { collectionPath, pluralOf } from "../harness/bare-client.ts";
import type { Cluster } from "../harness/cluster.ts";
import { bundleJob, configMaps } from "../harness/jobs.ts";
import { range } from "../harness/objects.ts";
import { race } from "../harness/race.ts";
import { scenario } from "../harness/scenario.ts";

/** Ten kinds to an API group. */
function typeAt(index: number): { group: string; apiVersion: string; kind: string } {
  const group = `g${Math.floor(index / 10)}.example.com`;
  return { group, apiVersion: `${group}/v1`, kind: `Widget${index}` };
}

function definition(index: number): KubeObject {
  const { group, kind } = typeAt(index);
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${pluralOf(kind)}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural: pluralOf(kind) },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
}

async function defineKinds({ admin }: Cluster, kinds: number): Promise<void> {
  await admin.applyAll(range(kinds).map(definition));
  await Promise.all(range(kinds).map((index) => waitUntil(() => admin.text(collectionPath(typeAt(index))))));
}

export default scenario({
  name: "many-kinds",
  summary: "One Bundle of custom resources of many kinds",
  sizes: { kinds: [200, 12], objects: [400, 24] },
  run: ({ sizes, runs }) =>
    race({
      contenders: [floor, farspokeBundles],
      cluster: { setUp: (cluster) => defineKinds(cluster, sizes.kinds) },
      job(name) {
        const objects = configMaps(name, sizes.objects).map((object, index) => {
          const { apiVersion, kind } = typeAt(index % sizes.kinds);
          return { ...object, apiVersion, kind };
        });
        return bundleJob(name, objects, 1);
      },
      runs,
      judged: false,
    }),
});
