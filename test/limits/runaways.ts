/** Small inputs that ask for far too much. */
import { configMap } from "../support/objects.ts";

const numbers = (count: number): string => JSON.stringify([...Array(count).keys()]);

export const nested = (depth: number): string => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;

export const ALIASES = [
  "a0: &a0 x",
  ...Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`),
].join("\n");

const loop = [..."abcde"].reduce((inner, name) => `${numbers(100)}.all(${name}, ${inner})`, "true");
export const ENDLESS_LOOP = [{ template: configMap("loop", { a: `x\${{ ${loop} }}` }) }];

/** 300,000 ConfigMaps. */
export const TOO_MANY_OBJECTS = Array.from({ length: 300 }, (_, n) => ({
  forEach: numbers(1000),
  template: configMap(`c${n}-\${{ item }}`),
}));

/** As many from one list. */
export const TOO_LONG_A_LIST = [{
  forEach: `${numbers(1000)}.map(n, "${"x".repeat(300)}").join("").split("")`,
  template: configMap("c-${{ item }}"),
}];
