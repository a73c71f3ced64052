/** Checks the link's options at start, so that a mistake is an error and not an agent that never connects. */
import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import * as v from "valibot";
import { dnsLabel, dnsSubdomain } from "../../api/fields.ts";
import { messageOf } from "../../api/logger.ts";
import type { HubLinkOptions } from "./options.ts";

export interface ServiceAccountName {
  name: string;
  namespace: string;
}

export async function checkOptions(options: HubLinkOptions): Promise<void> {
  const { join, name, hubUrl, caFile, syncDir } = options;
  if (name !== undefined) check(dnsSubdomain, name, "--name");
  ceilingOf(options);
  if (syncDir !== undefined && (hubUrl ?? caFile) !== undefined) {
    throw new Error("With --sync-dir the agent never dials: leave out --hub-url and --ca-file");
  }
  if (join !== undefined) (await import("../../link/token.ts")).decodeJoinToken(join);
  if (hubUrl !== undefined) (await import("../../link/dial.ts")).linkUrl(hubUrl);
  if (caFile !== undefined) await readAuthorities(caFile);
}

export function ceilingOf({ serviceAccount, namespace }: HubLinkOptions): ServiceAccountName | undefined {
  if (serviceAccount === undefined) return undefined;
  const slash = serviceAccount.indexOf("/");
  const flag = "--hub-service-account (NAME or NAMESPACE/NAME)";
  return {
    name: check(dnsSubdomain, serviceAccount.slice(slash + 1), flag),
    namespace: slash < 0 ? namespace : check(dnsLabel, serviceAccount.slice(0, slash), flag),
  };
}

/** The certificates of a PEM or DER file, each as PEM. */
export async function readAuthorities(path: string): Promise<string[]> {
  const bytes = await readFile(path).catch((error) => {
    throw new Error(`Cannot read --ca-file: ${messageOf(error)}`);
  });
  const blocks = bytes.toString().match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ??
    [bytes];
  try {
    return blocks.map((block) => new X509Certificate(block).toString());
  } catch {
    throw new Error(`Cannot use --ca-file ${path}: it must hold certificates, as PEM or DER`);
  }
}

function check(schema: v.GenericSchema<string>, value: string, flag: string): string {
  const { issues } = v.safeParse(schema, value);
  if (issues) throw new Error(`Cannot use "${value}" as ${flag}: ${issues[0].message}`);
  return value;
}
