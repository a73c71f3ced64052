import type { Cluster } from "./cluster.ts";
import type { Job } from "./jobs.ts";

/** Asks a running contender for a job. The observer decides when the objects are there. */
export interface Driver<J extends Job> {
  pid: number;
  /** What comes before the clock starts, such as making the source. */
  prepare?(job: J): Promise<unknown>;
  create(job: J): Promise<unknown>;
  update(job: J): Promise<unknown>;
  remove(job: J): Promise<unknown>;
}

export interface Contender<J extends Job> {
  name: string;
  /** A `limited` peer runs at its default rate limits. A `reference` is a bare client, shown and not judged against. */
  role: "floor" | "reference" | "farspoke" | "peer" | "limited";
  /** Whatever this starts ends with the cluster. */
  start(cluster: Cluster): Promise<Driver<J>>;
}
