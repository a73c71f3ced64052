/** Preloaded into an agent: moves its clock by the milliseconds in the file that `CLOCK_SKEW_FILE` names. */
import { readFileSync } from "node:fs";
import process from "node:process";

const realNow = Date.now;
Date.now = () => realNow() + Number(readFileSync(process.env.CLOCK_SKEW_FILE!, "utf8"));
globalThis.Date = new Proxy(Date, {
  construct: (target, values, subclass) =>
    Reflect.construct(target, values.length ? values : [Date.now()], subclass),
});
