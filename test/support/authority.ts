/** A throwaway certificate authority. Everything is PEM. */
import * as certificates from "../../src/manifest/certificates.ts";
import type { CertificateRequest, KeyAndCertificate } from "../../src/manifest/certificates.ts";

export type { KeyAndCertificate };

export interface Authority {
  cert: string;
  /** By default for both servers and clients, and valid from a year ago until a year from now. */
  issue(request: Partial<CertificateRequest> & { commonName: string }): Promise<KeyAndCertificate>;
}

const YEAR_MS = 365 * 24 * 3600 * 1000;

export async function createAuthority(commonName = "test-ca"): Promise<Authority> {
  const validity = { notBefore: new Date(Date.now() - YEAR_MS), notAfter: new Date(Date.now() + YEAR_MS) };
  const root = await certificates.createAuthority({ commonName, ...validity });
  return {
    cert: root.cert,
    issue: ({ notAfter = validity.notAfter, ...request }) =>
      certificates.issueCertificate(root, {
        ...validity,
        usages: ["server", "client"],
        notAfter,
        ...request,
      }),
  };
}
