// The just-in-time compiler costs 7 MB and saves a third of a large pass's CPU, so it waits for such a pass.
import { channel } from "node:diagnostics_channel";

/** Multiplies how often code must run before it is compiled. A long loop still gets there in milliseconds. */
const RELUCTANT = 1000;
const EAGER = 1;
/** More than a start makes. */
const BUSY_REQUESTS_A_SECOND = 100;
/** Held here, since Bun collects a channel, subscribers and all, that node:http has not yet asked for. */
const sent = channel("http.client.request.start");

export function compileOnlyUnderLoad() {
  Bun.unsafe.setJITPolicy(RELUCTANT);
  let [since, requests] = [0, 0];
  sent.subscribe(function count() {
    if (performance.now() - since > 1000) [since, requests] = [performance.now(), 0];
    if (++requests < BUSY_REQUESTS_A_SECOND) return;
    sent.unsubscribe(count);
    Bun.unsafe.setJITPolicy(EAGER);
  });
}
