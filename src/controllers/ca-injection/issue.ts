/**
 * Makes the CA and the serving certificate. A rotation needs no state machine: the state holds the pair that
 * should serve, the Secret holds the pair that does, and both CAs are trusted for as long as they differ.
 */
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import type { CAInjectionSpec } from "../../api/ca-injection.ts";
import { parseDuration } from "../../api/duration.ts";
import { describeRef, type KubeObject, SECRET } from "../../api/object.ts";
import { ReconcileError } from "../../apply/failure.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type Certificate, readCertificates } from "../../manifest/pem.ts";
import { textAt } from "./source.ts";
import type { Issued } from "./state.ts";

/** Names the Secret as well as the CAInjection, so that a copy of the Secret is not taken for ours. */
const ISSUED_FOR = "farspoke.io/issued-for";

/** For every API server to load the new bundle before a certificate depends on it. */
const SETTLE_MS = 5000;
const SHORTEST_PERIOD_MS = 10_000;
const LONGEST_VALIDITY_MS = parseDuration("36500d");

export class Issuer {
  readonly #name: string;
  readonly #source: CAInjectionSpec["source"];
  readonly #secret?: KubeObject;
  readonly #hosts: string[];
  readonly #validityMs: number;
  readonly #renewBeforeMs: number;

  /** `secret` is the source as it is now. Throws a `ReconcileError` if it is someone else's. */
  constructor(name: string, spec: CAInjectionSpec, secret: KubeObject | undefined) {
    const { source, service, issue } = spec;
    this.#name = name;
    this.#source = source;
    this.#secret = secret;
    this.#validityMs = parseDuration(issue!.validity);
    this.#renewBeforeMs = parseDuration(issue!.renewBefore);
    const base = service && `${service.name}.${service.namespace}`;
    const serviceHosts = base ? [`${base}.svc`, `${base}.svc.cluster.local`, base] : [];
    this.#hosts = [...new Set([...serviceHosts, ...issue!.dnsNames ?? []])];

    if (this.#validityMs - this.#renewBeforeMs < SHORTEST_PERIOD_MS) {
      const message = `spec.issue.renewBefore (${
        issue!.renewBefore
      }) must be at least 10s less than validity`;
      throw new ReconcileError("InvalidSpec", message);
    }
    if (this.#validityMs > LONGEST_VALIDITY_MS) {
      throw new ReconcileError("InvalidSpec", "spec.issue.validity must be at most 36500d");
    }
    if (secret && secret.metadata.annotations?.[ISSUED_FOR] !== this.#mark) {
      const advice = "delete it, name another Secret, or remove issue";
      throw new ReconcileError(
        "AlreadyExists",
        `${describeRef(source)} was not made by this CAInjection: ${advice}`,
      );
    }
  }

  get #mark(): string {
    return `${this.#name}:${this.#source.namespace}/${this.#source.name}`;
  }

  /** `before` if it will still do; otherwise a new serving certificate, or a new CA as well. */
  async renew(before: Issued | undefined, rotateAt: string | undefined, now: number): Promise<Issued> {
    const kept = before && !this.#isDue(before, rotateAt, now) ? before : undefined;
    if (kept?.hosts.join() === this.#hosts.join()) return kept;

    const { createAuthority, issueCertificate } = await import("../../manifest/certificates.ts");
    const notAfter = kept ? authorityOf(kept).notAfter : new Date(now + this.#validityMs);
    const commonName = `farspoke ${randomBytes(4).toString("hex")} ${this.#name}`;
    const authority = kept?.authority ?? await createAuthority({ commonName, notAfter });
    const hosts = this.#hosts;
    const serving = await issueCertificate(authority, { commonName: hosts[0]!, hosts, notAfter });
    rotateAt ??= before?.rotateAt;
    return { authority, serving, hosts, validityMs: this.#validityMs, rotateAt, trustedAt: kept?.trustedAt };
  }

  #isDue(issued: Issued, rotateAt: string | undefined, now: number): boolean {
    return now >= this.renewAt(issued) || now < authorityOf(issued).notBefore.getTime() ||
      issued.validityMs !== this.#validityMs || (rotateAt !== undefined && rotateAt !== issued.rotateAt);
  }

  renewAt(issued: Issued): number {
    return authorityOf(issued).notAfter.getTime() - this.#renewBeforeMs;
  }

  /** The CAs behind what the Secret serves now. None if it is missing, damaged or expired. */
  servingAuthorities(now: number): string[] {
    try {
      return readCertificates(this.#text(this.#source.key) ?? "")
        .filter(({ notAfter }) => now < notAfter.getTime()).map(({ pem }) => pem);
    } catch {
      return [];
    }
  }

  /** When the Secret may take `issued`; Infinity while some target does not trust it. */
  switchAt({ authority, trustedAt = Infinity }: Issued, now: number): number {
    const serving = this.servingAuthorities(now);
    return serving.length === 0 || serving.includes(authority.cert) ? now : trustedAt + SETTLE_MS;
  }

  /** Whether it had to write. */
  async publish(client: KubeClient, { authority, serving }: Issued): Promise<boolean> {
    const { namespace, name, key } = this.#source;
    const texts = Object.entries({ [key]: authority.cert, "tls.crt": serving.cert, "tls.key": serving.key });
    if (texts.every(([key, text]) => this.#text(key) === text)) return false;
    // Version "1" makes the apply create-only, so a Secret that appeared meanwhile is left alone.
    const { uid, resourceVersion = "1" } = this.#secret?.metadata ?? {};
    await client.apply({
      ...SECRET,
      metadata: { namespace, name, uid, resourceVersion, annotations: { [ISSUED_FOR]: this.#mark } },
      type: "kubernetes.io/tls",
      data: Object.fromEntries(texts.map(([key, text]) => [key, Buffer.from(text).toString("base64")])),
    }, { force: true, metadataOnly: true });
    return true;
  }

  #text(key: string): string | undefined {
    return this.#secret && textAt(this.#secret, key);
  }
}

function authorityOf({ authority }: Issued): Certificate {
  return readCertificates(authority.cert)[0]!;
}
