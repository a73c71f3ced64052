import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "./harness/cluster.ts";
import { fanoutJob } from "./harness/jobs.ts";
import { namespaceNames } from "./harness/objects.ts";
import { verify } from "./harness/observer.ts";
import { median, pairedRatio, percentile } from "./harness/statistics.ts";
import { parsePlans } from "./options.ts";

Deno.test("the benchmarks' statistics are medians and nearest ranks", () => {
  assert.equal(median([9, 1, 5]), 5);
  assert.equal(median([10, 1, 2, 4]), 3);
  assert.equal(percentile(Array.from({ length: 100 }, (_, index) => 100 - index), 0.95), 95);
  assert.equal(pairedRatio([2, 20, 300], [1, 10, 100]), 2);
});

Deno.test("a benchmark option that would have no effect is refused", () => {
  assert.equal(parsePlans(["fanout", "--size", "namespaces=7"])[0]?.settings.sizes.namespaces, 7);
  assert.throws(() => parsePlans(["fanuot"]), /no scenario or group "fanuot"/);
  assert.throws(() => parsePlans(["fanout", "--size", "agents=7"]), /has a size "agents"/);
  assert.throws(() => parsePlans(["fanout", "--duration", "1m"]), /has a duration/);
});

Deno.test("the benchmarks' clock runs until the content is right, and writes are counted", async () => {
  await using cluster = await Cluster.start({ namespaces: namespaceNames(3) });
  const [wrong, right] = [fanoutJob("copy", cluster.namespaces), fanoutJob("copy", cluster.namespaces)];
  const before = await cluster.serverUsage();

  const written = Promise.withResolvers<void>();
  const act = () => cluster.client.applyAll(wrong.objects).then(written.resolve);
  const timed = cluster.observer.time(right.objects, "present", act);
  await written.promise;
  await assert.rejects(verify(cluster.admin, right.objects), /Wrong result: Secret\/target-0\/copy/);
  assert.equal(await Promise.race([timed, sleep(500, "running")]), "running");
  await cluster.client.applyAll(right.objects);
  await timed;

  assert.equal((await cluster.serverUsage()).writes("secrets") - before.writes("secrets"), 6);
});
