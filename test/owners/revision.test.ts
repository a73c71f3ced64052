/** Properties of the pure parts of a revision. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { normalizeBody } from "../../src/apply/normalize.ts";
import { advanceRevision, startRevision } from "../../src/apply/revision.ts";

const seeded = { seed: 11, numRuns: 500 };

const step = fc.record({
  digest: fc.constantFrom("a", "b", "c"),
  isRollback: fc.boolean(),
  phaseCount: fc.nat(3),
});

Deno.test("each install event succeeds at most once, and before any other event of its phase", () => {
  fc.assert(
    fc.property(fc.array(step, { maxLength: 12 }), (steps) => {
      const succeeded = { PreHooks: [], PostHooks: [] };
      let revision;
      for (const [index, { digest, isRollback, phaseCount }] of steps.entries()) {
        const input = {
          digest,
          nonce: `${index}`,
          rollbackId: isRollback ? `${index}` : undefined,
          existing: "Nothing",
        };
        revision = startRevision(revision, input);
        assert.equal(startRevision(revision, input), revision);
        for (let count = 0; count < phaseCount; count++) {
          succeeded[revision.phase]?.push(
            revision.phase === "PreHooks" ? revision.preEvent : revision.postEvent,
          );
          revision = advanceRevision(revision);
        }
      }
      for (const events of Object.values(succeeded)) {
        assert.deepEqual(
          events.map((event) => event.endsWith("install")),
          events.map((_, index) => index === 0),
        );
      }
    }),
    seeded,
  );
});

/** Evaluates a container's `env` as a kubelet does. */
function evaluateEnvironment(entries) {
  const values = {};
  for (const { name, value } of entries) {
    values[name] = value.replace(/\$\$|\$\((\w+)\)/g, (text, key) => key ? values[key] ?? text : "$");
  }
  return values;
}

Deno.test("merging duplicate variables leaves a container's environment as it was", () => {
  const value = fc.array(fc.constantFrom("x", "y", "$(A)", "$(B)", "$$(A)"), { maxLength: 3 }).map((parts) =>
    parts.join("")
  );
  fc.assert(
    fc.property(
      fc.array(fc.record({ name: fc.constantFrom("A", "B", "C"), value }), { maxLength: 7 }),
      (generated) => {
        const env = [{ name: "A", value: "a" }, { name: "B", value: "b" }, ...generated];
        const pod = { apiVersion: "v1", kind: "Pod", spec: { containers: [{ name: "main", env }] } };
        const merged = normalizeBody(pod, JSON.stringify(pod)).spec.containers[0].env;
        assert.equal(new Set(merged.map(({ name }) => name)).size, merged.length);
        assert.deepEqual(evaluateEnvironment(merged), evaluateEnvironment(env));
      },
    ),
    seeded,
  );
});
