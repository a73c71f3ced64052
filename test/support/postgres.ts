/** A throwaway PostgreSQL on loopback. */
import { chmod } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import pg from "pg";
import { freePort } from "./ports.ts";
import { outputOf, type RunningProcess, scratchDirectory, startProcess } from "./process.ts";
import { findProgram } from "./programs.ts";

export interface Postgres extends AsyncDisposable {
  /** The URL of a new, empty database. */
  newDatabase(): Promise<string>;
  restart(whileDown?: () => Promise<void>): Promise<void>;
  stop(): Promise<void>;
}

/** PostgreSQL refuses to run as root. */
async function commandLine(name: "initdb" | "postgres", args: string[]): Promise<[string, string[]]> {
  const program = await findProgram(name);
  if (process.getuid?.() !== 0) return [program, args];
  return ["setpriv", ["--reuid=65534", "--regid=65534", "--clear-groups", program, ...args]];
}

export async function startPostgres(): Promise<Postgres> {
  const directory = await scratchDirectory();
  await chmod(directory.path, 0o777);
  const data = join(directory.path, "data");
  const options = { cwd: directory.path };
  await outputOf(
    ...await commandLine("initdb", [
      "-D",
      data,
      "-U",
      "hub",
      "-A",
      "trust",
      "-E",
      "UTF8",
      "--no-locale",
      "--no-sync",
    ]),
    options,
  );
  const port = freePort();
  const urlOf = (database: string): string => `postgres://hub@127.0.0.1:${port}/${database}`;
  async function execute(statement: string): Promise<void> {
    const client = new pg.Client(urlOf("postgres"));
    await client.connect();
    await client.query(statement).finally(() => client.end());
  }
  async function start(): Promise<RunningProcess> {
    const settings = ["-h", "127.0.0.1", "-p", String(port), "-k", "", "-c", "fsync=off"];
    const server = startProcess(...await commandLine("postgres", ["-D", data, ...settings]), options);
    await server.until(() => execute("select 1"));
    return server;
  }

  let server = await start();
  let databases = 0;
  async function stop(): Promise<void> {
    await server.kill("SIGINT");
    await directory[Symbol.asyncDispose]();
  }
  return {
    async newDatabase() {
      const name = `hub${++databases}`;
      await execute(`create database ${name}`);
      return urlOf(name);
    },
    async restart(whileDown) {
      await server.kill("SIGINT");
      await whileDown?.();
      server = await start();
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
