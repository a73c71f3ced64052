/** Classifies the identifiers that controllers write to status by the English words in them. */

/** What an identifier such as `ReconcileError`, `not-ready` or `PROVISIONING` reports. */
export type Meaning = "success" | "failure" | "transition" | "unknown";

const MAX_IDENTIFIER_LENGTH = 100;

function createWordSet(words: string): ReadonlySet<string> {
  return new Set(words.trim().split(/\s+/));
}

const SUCCESS_WORDS = createWordSet(`
  accepted admitted applied attached available bound complete completed compliant configured connected created
  deployed established healthy initialized installed ok online operational programmed promoted provisioned reachable
  ready reconciled resolved succeeded success successful sync synced synchronized valid validated verified
`);
const FAILURE_WORDS = createWordSet(`
  aborted backoff broken canceled cancelled conflict conflicted crash crashed critical degraded denied disconnected
  down err error errored errors exceeded expired fail failed failing failure failures fallback fatal faulted
  forbidden inconsistent invalid lost misconfigured mismatch missing noncompliant offline orphan orphaned red refused
  rejected stalled timeout unable unauthorized unavailable unhealthy unreachable unready unschedulable unsuccessful
`);
const TRANSITION_WORDS = createWordSet(`
  applying bootstrapping building configuring connecting creating deleting deploying finalising finalizing init
  initialising initializing inprogress installing migrating pending preparing processing progress progressing
  promoting provisioning queued reconciling recovering restarting restoring retrying rolling starting stopping syncing
  terminating updating upgrading waiting
`);
const COMPLETION_WORDS = createWordSet("complete completed ok succeeded success successful");
const NEGATION_WORDS = createWordSet("no non not out partially without");

/** Splits the first 100 characters of `identifier` into lower-case words, at punctuation and at changes of case. */
export function splitWords(identifier: string): string[] {
  const words = identifier.slice(0, MAX_IDENTIFIER_LENGTH).match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? [];
  return words.map((word) => word.toLowerCase());
}

/** Classifies `identifier`. A negation inverts the words after it: `NotReady` is a failure and `NoErrors` a success. */
export function classifyIdentifier(identifier: string): Meaning {
  const meanings = new Set<Meaning>();
  let isNegated = false;
  const words = splitWords(identifier);
  for (const [index, word] of words.entries()) {
    if (word === "down" && /^(?:scaled?|shut)$/.test(words[index - 1] ?? "")) continue;
    const isTimeout = word === "out" && words[index - 1] === "timed";
    if (isTimeout || FAILURE_WORDS.has(word)) meanings.add(isNegated ? "success" : "failure");
    else if (NEGATION_WORDS.has(word)) isNegated = true;
    else if (SUCCESS_WORDS.has(word)) meanings.add(isNegated ? "failure" : "success");
    else if (word === "found" && isNegated) meanings.add("failure");
    else if (TRANSITION_WORDS.has(word) && !isNegated) meanings.add("transition");
  }
  if (meanings.has("failure")) return "failure";
  // ProvisioningComplete reports the end of a transition. WaitingForReady does not.
  if (meanings.has("transition") && !COMPLETION_WORDS.has(words.at(-1) ?? "")) return "transition";
  return meanings.has("success") ? "success" : "unknown";
}
