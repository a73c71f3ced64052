import type { Reporter } from "../api/report.ts";

/** One reporter that passes everything on to several. */
export function combineReporters(reporters: Reporter[]): Reporter {
  return {
    record: (occurrence) => reporters.forEach((reporter) => reporter.record(occurrence)),
    resourceChanged: (resource) => reporters.forEach((reporter) => reporter.resourceChanged(resource)),
    resourceDeleted: (resource) => reporters.forEach((reporter) => reporter.resourceDeleted(resource)),
    resourcesListed: () => reporters.forEach((reporter) => reporter.resourcesListed()),
    passEnded: (pass) => reporters.forEach((reporter) => reporter.passEnded?.(pass)),
  };
}
