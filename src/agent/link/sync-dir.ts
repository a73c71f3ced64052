/** Trades files with the hub through a directory. It never changes or removes a file but its own. */
import { createReadStream } from "node:fs";
import { mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { messageOf } from "../../api/logger.ts";
import { type AgentMessage, CAPABILITIES } from "../../api/wire.ts";
import { pause } from "../../kube/wait.ts";
import { sha256 } from "../../link/digest.ts";
import { LinkError } from "../../link/error.ts";
import { writePrivateFile } from "../../link/private-file.ts";
import {
  agentFileName,
  checkSyncFileSize,
  isHubFileName,
  type OpenedHubFile,
  openHubFile,
  recipientOf,
  sealAgentFile,
  SYNC_HEADER_BYTES,
} from "../../link/sync-file.ts";
import type { Identity, Membership } from "./identity.ts";
import type { HubLinkState, Transport } from "./options.ts";
import type { Station } from "./station.ts";
import { placementsMessage, resourcesMessage } from "./status-messages.ts";

/** Removable media and network shares send no events, so the directory is polled. */
const POLL_MS = 1000;
/** A large file is rewritten less often, to spare flash memory. */
const REWRITE_BYTES_PER_MS = 50;
/** Of up to 128 KiB each. The rest go once these are acknowledged. */
const MAX_BATCHES_PER_FILE = 128;

export class SyncDir implements Transport {
  readonly #station: Station;
  readonly #identity: Identity;
  readonly #signal: AbortSignal;
  readonly #directory: string;
  /** Each hub file that has been read: its size and time then, and what was wrong with it. */
  #read = new Map<string, { version: string; problem?: string }>();
  #membership: Membership | undefined;
  #written: { name: string; digest: string; restUntil: number } | undefined;
  #changed = true;
  #counter = 0;
  #round: Promise<void> = Promise.resolve();
  readonly #bytes = { bytesSent: 0, bytesReceived: 0 };

  constructor(station: Station, identity: Identity, signal: AbortSignal) {
    this.#station = station;
    this.#identity = identity;
    this.#signal = signal;
    this.#directory = station.options.syncDir!;
  }

  async run(): Promise<void> {
    this.#station.onChange = () => this.#changed = true;
    while (!this.#signal.aborted) {
      await this.#trade({ now: false });
      await pause(POLL_MS, this.#signal);
    }
    await this.#round;
    this.#station.onChange = undefined;
  }

  async exchange(): Promise<void> {
    await this.#trade({ now: true });
    await this.#station.deliveries?.idle();
    await this.#trade({ now: true });
  }

  state(): Omit<HubLinkState, "journalEntries"> {
    return { state: "files", ...this.#bytes };
  }

  #trade({ now }: { now: boolean }): Promise<void> {
    return this.#round = this.#round.then(async () => {
      let problem: string | undefined;
      try {
        await mkdir(this.#directory, { recursive: true });
        const names = await readdir(this.#directory);
        if (this.#station.deliveries) await this.#takeIn(names.filter(isHubFileName));
        problem = [...this.#read.values()].find((file) => file.problem)?.problem;
        const missing = !this.#written || !names.includes(this.#written.name);
        if (missing) this.#written = undefined;
        if (missing || (this.#changed && (now || performance.now() >= this.#written!.restUntil))) {
          await this.#putOut(names);
        }
      } catch (error) {
        this.#changed = true;
        problem = `Cannot use ${this.#directory}: ${messageOf(error).replace(/, \w+ '.*/, "")}`;
      }
      this.#station.problems.set(
        "sync-file",
        problem ? { reason: "SyncFileUnusable", message: problem } : undefined,
      );
    });
  }

  async #takeIn(names: string[]): Promise<void> {
    const read = new Map<string, { version: string; problem?: string }>();
    const files: OpenedHubFile[] = [];
    for (const name of names) {
      const path = join(this.#directory, name);
      const { size, mtimeMs, ctimeMs } = await stat(path);
      const version = `${size} ${mtimeMs} ${ctimeMs}`;
      const known = this.#read.get(name);
      read.set(name, known?.version === version ? known : { version });
      if (known?.version === version) continue;
      try {
        const file = await this.#open(path, size);
        if (file) files.push(file);
      } catch (error) {
        // A file that could not be read at all is tried again; a damaged one, only when it changes.
        read.set(name, {
          version: error instanceof LinkError ? version : "",
          problem: `${name}: ${messageOf(error)}`,
        });
      }
    }
    this.#read = read;
    if (!files[0]) return;
    await this.#identity.confirm(files[0].cluster);
    this.#membership = this.#written = undefined;
    // In one turn, so that of several files only the latest delivery is carried out.
    for (const file of files) {
      this.#counter = Math.max(this.#counter, file.seen);
      for (const message of file.messages) this.#station.take(message, file.chunk);
    }
  }

  /** Nothing for another cluster's file: one stick may serve many sites. */
  async #open(path: string, size: number): Promise<OpenedHubFile | undefined> {
    const { keys, hub } = this.#membership ??= await this.#identity.membership();
    if (recipientOf(await buffer(createReadStream(path, { end: SYNC_HEADER_BYTES }))) !== keys.id) {
      return undefined;
    }
    checkSyncFileSize(size);
    this.#bytes.bytesReceived += size;
    return await openHubFile(await readFile(path), keys, hub);
  }

  async #putOut(present: string[]): Promise<void> {
    this.#changed = false;
    const { keys, hub, name: cluster, enrolment } = this.#membership ??= await this.#identity.membership();
    const messages = this.#messages();
    const digest = sha256(JSON.stringify(messages));
    if (digest === this.#written?.digest) return;
    // The clock is only a floor, which carries the count over a restart. If it falls, the hub's `seen` lifts it.
    this.#counter = Math.max(this.#counter + 1, Date.now());
    const file = { counter: this.#counter, enrolment, capabilities: [...CAPABILITIES], messages };
    const bytes = await sealAgentFile(file, keys, hub);
    const name = agentFileName(cluster, keys.id);
    await writePrivateFile(join(this.#directory, name), bytes, { replace: true, mode: 0o644 });
    this.#bytes.bytesSent += bytes.length;
    this.#written = { name, digest, restUntil: performance.now() + bytes.length / REWRITE_BYTES_PER_MS };
    const earlier = present.filter((other) => other !== name && other.endsWith(agentFileName("", keys.id)));
    for (const other of earlier) await rm(join(this.#directory, other), { force: true });
  }

  #messages(): AgentMessage[] {
    const { deliveries, observations, journal } = this.#station;
    const messages: AgentMessage[] = [this.#station.agentMessage()];
    if (deliveries) messages.push(placementsMessage(deliveries.states(), true));
    if (observations.listed) messages.push(resourcesMessage([...observations.resources.values()], true));
    const nextBatch = journal.reader();
    for (let count = 0, batch; count < MAX_BATCHES_PER_FILE && (batch = nextBatch()); count++) {
      messages.push(batch);
    }
    return messages;
  }
}
