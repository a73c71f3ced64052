import { Buffer } from "node:buffer";
import type { CAInjectionSpec } from "../../api/ca-injection.ts";
import { describeRef, isRecord, type KubeObject } from "../../api/object.ts";
import { ReconcileError } from "../../apply/failure.ts";
import { ManifestError } from "../../manifest/errors.ts";
import { readCertificates } from "../../manifest/pem.ts";
import { MAX_CERTIFICATES } from "./trust.ts";

type Source = CAInjectionSpec["source"];

export function textAt(object: KubeObject, key: string): string | undefined {
  const at = (map: unknown): string | undefined =>
    isRecord(map) && Object.hasOwn(map, key) ? String(map[key]) : undefined;
  const encoded = at(object.kind === "Secret" ? object.data : object.binaryData);
  return encoded === undefined ? at(object.data) : Buffer.from(encoded, "base64").toString();
}

/** The source's certificates in PEM, at least one, or else a `ReconcileError`. */
export function certificatesOf(object: KubeObject | undefined, source: Source): string[] {
  const notReady = (problem: string): ReconcileError =>
    new ReconcileError("CANotReady", `${describeRef(source)} ${problem}`);
  if (!object) throw notReady("does not exist");
  const text = textAt(object, source.key);
  if (text === undefined) throw notReady(`has no key ${source.key}`);
  let certificates;
  try {
    certificates = readCertificates(text);
  } catch (error) {
    throw error instanceof ManifestError ? notReady(`key ${source.key}: ${error.problem}`) : error;
  }
  if (certificates.length === 0) throw notReady(`key ${source.key} holds no PEM certificate`);
  if (certificates.length > MAX_CERTIFICATES) {
    throw new ReconcileError(
      "LimitExceeded",
      `${describeRef(source)} holds more than ${MAX_CERTIFICATES} certificates`,
    );
  }
  return certificates.map(({ pem }) => pem);
}
