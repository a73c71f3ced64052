/** An agent forgets an entry once the hub acknowledges it. A trigger in its database keeps a copy to compare with. */
import { mkdirSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { Journal } from "../../src/agent/link/journal.ts";
import { journalFile } from "../../src/agent/link/locations.ts";

export interface WitnessedEntry {
  epoch: string;
  sequence: number;
  reason: string;
  message: string;
  /** 1 while the agent still holds it. */
  pending: number;
}

/** Call it before the agent first starts. */
export function installWitness(stateDir: string): void {
  mkdirSync(stateDir, { mode: 0o700 });
  new Journal(stateDir).close();
  using database = new DatabaseSync(journalFile(stateDir));
  database.exec(`
    CREATE TABLE witnessed (id INTEGER PRIMARY KEY, epoch TEXT, sequence INTEGER, entry TEXT);
    CREATE TRIGGER witness AFTER INSERT ON entries BEGIN
      INSERT INTO witnessed VALUES (NEW.id, NEW.epoch, NEW.sequence, NEW.entry);
    END`);
}

/** Every entry that the agent ever committed, oldest first. */
export function witnessedEntries(stateDir: string): WitnessedEntry[] {
  using database = new DatabaseSync(journalFile(stateDir), { readOnly: true });
  return database.prepare(`
    SELECT epoch, sequence, entry ->> 'reason' AS reason, entry ->> 'message' AS message,
      id IN (SELECT id FROM entries) AS pending
    FROM witnessed ORDER BY id`).all() as unknown as WitnessedEntry[];
}
