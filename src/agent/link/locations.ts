/** Where the link keeps things. */
import { join } from "node:path";
import { type ObjectRef, SECRET } from "../../api/object.ts";

export const identityFile = (stateDir: string): string => join(stateDir, "identity.json");
export const journalFile = (stateDir: string): string => join(stateDir, "journal.db");

export const secretRef = (namespace: string, name: string): ObjectRef => ({ ...SECRET, namespace, name });
export const identitySecret = (namespace: string): ObjectRef => secretRef(namespace, "farspoke-identity");
