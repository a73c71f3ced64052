/** What an API server has been asked for, from its own metrics: unlike an audit log they cost nothing a request. */
import type { BareClient } from "./bare-client.ts";

export interface ServerUsage {
  cpuMs: number;
  /** Requests that priority and fairness refused with 429. */
  rejected: number;
  /** Write requests to one resource, such as `secrets`, or to any but Leases, which are renewed by the clock. */
  writes(resource?: string): number;
}

const WRITE = /verb="(POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)"/;

export async function readServerUsage(client: BareClient): Promise<ServerUsage> {
  const lines = (await client.text("/metrics")).split("\n");
  const named = (name: string): string[] => lines.filter((line) => line.startsWith(name));
  const sum = (series: string[]): number =>
    series.reduce((total, line) => total + Number(line.slice(line.lastIndexOf(" "))), 0);
  const writes = named("apiserver_request_total{").filter((line) =>
    WRITE.test(line) && !line.includes('code="429"')
  );
  return {
    cpuMs: sum(named("process_cpu_seconds_total ")) * 1000,
    rejected: sum(named("apiserver_flowcontrol_rejected_requests_total{")),
    writes: (resource) =>
      sum(
        writes.filter((line) =>
          resource ? line.includes(`,resource="${resource}"`) : !line.includes(',resource="leases"')
        ),
      ),
  };
}
