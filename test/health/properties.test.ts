import assert from "node:assert/strict";
import * as fc from "fast-check";
import { BUILT_IN_RULES } from "../../src/health/built-in.ts";
import { computeHealth, diagnosePod, findStaleStatus, summarizeCrdVersion } from "../../src/health/mod.ts";
import { createObject, PROPERTY_SETTINGS } from "./fixtures.ts";

const settings = { ...PROPERTY_SETTINGS, numRuns: 3000 };

const builtInTypes = [...BUILT_IN_RULES.keys()].map((groupKind) => {
  const [kind, ...groupLabels] = groupKind.split(".");
  return [groupLabels.join("."), "v1", kind].filter(Boolean).join("/");
});
const anyType = fc.oneof(
  fc.constantFrom(...builtInTypes, "farspoke.io/v1alpha1/Bundle"),
  fc.constant("example.com/v1/Queue"),
);

// Random keys alone would almost never reach a rule, so most come from the fields that the rules read.
const anyKey = fc.constantFrom(
  ...`conditions type status reason message phase state error replicas updatedReplicas observedGeneration name
    containerStatuses initContainerStatuses lastState waiting terminated exitCode completionTime updateStrategy
    versions additionalPrinterColumns jsonPath group toString valueOf __proto__`.split(/\s+/),
);
const anyWord = fc.constantFrom(
  "Ready",
  "Stalled",
  "Progressing",
  "True",
  "False",
  "Failed",
  "CrashLoopBackOff",
);
const { anyJson } = fc.letrec((tie) => ({
  anyJson: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(anyWord, fc.nat(3), fc.jsonValue({ maxDepth: 1 })),
    fc.array(tie("anyJson"), { maxLength: 3 }),
    fc.dictionary(anyKey, tie("anyJson"), { maxKeys: 6 }),
  ),
}));
const anyField = fc.oneof(anyWord, anyJson);
const anyCondition = fc.record({ type: anyField, status: anyField, reason: anyField, message: anyField });
const anyState = fc.record({ waiting: anyCondition, terminated: anyJson }, { requiredKeys: [] });
const anyStatus = fc.oneof(
  anyJson,
  fc.record({
    phase: anyField,
    conditions: fc.array(anyCondition, { maxLength: 3 }),
    containerStatuses: fc.array(fc.record({ name: anyField, state: anyState, lastState: anyState }), {
      maxLength: 2,
    }),
  }),
);

Deno.test("any JSON as spec and status gives a well-formed verdict", () => {
  const property = fc.property(anyType, anyJson, anyStatus, (type, spec, status) => {
    const object = createObject(type, { spec, status });
    const crdVersion = summarizeCrdVersion(object, "example.com/v1");
    for (
      const result of [computeHealth(object, { crdVersion }), findStaleStatus(object), diagnosePod(object)]
    ) {
      if (!result || !("reason" in result)) continue;
      assert.match(result.reason, /./s);
      if ("state" in result) assert.match(result.message, /./s);
    }
  });
  fc.assert(property, settings);
});

Deno.test("a status of an earlier generation is progressing", () => {
  const property = fc.property(anyType, fc.array(anyCondition), anyField, (type, conditions, phase) => {
    const status = { observedGeneration: 1, conditions, phase };
    assert.equal(computeHealth(createObject(type, { status })).state, "progressing");
  });
  fc.assert(property, PROPERTY_SETTINGS);
});

Deno.test("no verdict quotes spec or data", () => {
  const marker = "73914682";
  const spec = {
    replicas: Number(marker),
    type: marker,
    volumeName: marker,
    initContainers: [{ name: marker }],
  };
  const property = fc.property(anyType, anyStatus, (type, status) => {
    const object = {
      ...createObject(type, { spec, status: { ...Object(status), observedGeneration: 2 } }),
      data: { marker },
    };
    assert.ok(!JSON.stringify([computeHealth(object), diagnosePod(object)]).includes(marker));
  });
  fc.assert(property, PROPERTY_SETTINGS);
});
