/** A program: enrols a number of simulated agents with the token on stdin, and prints their tally as it changes. */
import process from "node:process";
import { text } from "node:stream/consumers";
import { decodeJoinToken } from "../../../src/link/token.ts";
import { inParallel } from "./bare-client.ts";
import { range } from "./objects.ts";
import { SimulatedAgent, Tally } from "./simulated-agent.ts";

const token = decodeJoinToken(await text(process.stdin));
const tally = new Tally();

let printed = "";
setInterval(() => {
  const line = JSON.stringify(tally);
  if (line !== printed) console.log(printed = line);
}, 20);

await inParallel(range(Number(process.argv[2])), async (index) => {
  (await SimulatedAgent.enrol(token, `shop-${index}`, tally)).stayConnected();
});
