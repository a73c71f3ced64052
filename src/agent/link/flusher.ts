import { syncToDisk } from "../../link/private-file.ts";

/** Brings a file's writes to the disk in the background, so that slow flash memory holds up nothing else. */
export class Flusher {
  readonly #path: string;
  readonly #failed: (error: unknown) => void;
  #dirty = false;
  #running = false;

  constructor(path: string, failed: (error: unknown) => void) {
    this.#path = path;
    this.#failed = failed;
  }

  /** Writes made during one flush share the next. */
  async flush(): Promise<void> {
    this.#dirty = true;
    if (this.#running) return;
    this.#running = true;
    while (this.#dirty) {
      this.#dirty = false;
      await syncToDisk(this.#path).catch(this.#failed);
    }
    this.#running = false;
  }
}
