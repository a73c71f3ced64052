/** The four classes of prom-client that the agent uses. Its index would add 1.2 MB to an idle agent. */
import type * as client from "prom-client";
import counter from "prom-client/lib/counter.js";
import gauge from "prom-client/lib/gauge.js";
import histogram from "prom-client/lib/histogram.js";
import registry from "prom-client/lib/registry.js";

// Only the index has declared types.
export const Counter = counter as unknown as typeof client.Counter;
export const Gauge = gauge as unknown as typeof client.Gauge;
export const Histogram = histogram as unknown as typeof client.Histogram;
export const Registry = registry as unknown as typeof client.Registry;
