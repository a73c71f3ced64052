/** What a process costs, read from Linux's /proc. */
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** /proc counts in USER_HZ, which is 100 on x64 and arm64. */
const TICK_MS = 10;

/** User and system time so far, in milliseconds. */
export function cpuMs(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return (Number(fields[11]) + Number(fields[12])) * TICK_MS;
}

function statusBytes(pid: number, field: string): number {
  const match = readFileSync(`/proc/${pid}/status`, "utf8").match(new RegExp(`^${field}:\\s+(\\d+) kB`, "m"));
  if (!match) throw new Error(`Process ${pid} has ended`);
  return Number(match[1]) * 1024;
}

export function residentBytes(pid: number): number {
  return statusBytes(pid, "VmRSS");
}

export function peakResidentBytes(pid: number): number {
  return statusBytes(pid, "VmHWM");
}

/** The resident memory that is not the program's own file, which the kernel can drop and reread. */
export function anonymousBytes(pid: number): number {
  return statusBytes(pid, "RssAnon");
}

function cpuOfChildren(): Map<number, number> {
  const times = new Map<number, number>();
  for (const thread of readdirSync("/proc/self/task")) {
    try {
      const pids = readFileSync(`/proc/self/task/${thread}/children`, "utf8").match(/\d+/g) ?? [];
      for (const pid of pids.map(Number)) times.set(pid, cpuMs(pid));
    } catch { /* It ended between the listing and the read. */ }
  }
  return times;
}

/**
 * Waits until every process of the run rests, so that one contender's tail is not charged to the next. The
 * servers count too: a controller that is waiting for its lists uses little time itself.
 */
export async function untilQuiet(windowMs = 150): Promise<void> {
  const deadline = performance.now() + 120_000;
  const restingMs = Math.max(2 * TICK_MS, windowMs / 10);
  while (performance.now() < deadline) {
    const before = cpuOfChildren();
    await sleep(windowMs);
    if ([...cpuOfChildren()].every(([pid, ms]) => ms - (before.get(pid) ?? 0) <= restingMs)) return;
  }
}
