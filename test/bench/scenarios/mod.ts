import type { Scenario } from "../harness/scenario.ts";
import bundles from "./bundles.ts";
import churn from "./churn.ts";
import cliStart from "./cli-start.ts";
import fanout from "./fanout.ts";
import fleet from "./fleet.ts";
import hubApply from "./hub-apply.ts";
import idle from "./idle.ts";
import journal from "./journal.ts";
import largeInput from "./large-input.ts";
import manyKinds from "./many-kinds.ts";
import memory from "./memory.ts";
import newNamespace from "./new-namespace.ts";
import noChange from "./no-change.ts";
import postgres from "./postgres.ts";
import responsiveness from "./responsiveness.ts";
import shapes from "./shapes.ts";
import template from "./template.ts";
import tenant from "./tenant.ts";
import throttled from "./throttled.ts";

/** Every scenario is in one group. */
export const GROUPS: Record<string, Scenario[]> = {
  quick: [fanout, bundles, template, tenant, noChange, cliStart],
  scale: [newNamespace, responsiveness, memory],
  hub: [hubApply, idle, fleet, journal],
  shapes: [...shapes, manyKinds, throttled, postgres, largeInput],
  long: [churn],
};
