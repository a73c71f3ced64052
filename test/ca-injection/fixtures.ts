import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { createAuthority, issueCertificate } from "../../src/manifest/certificates.ts";
import { waitUntil } from "../support/wait-until.ts";
import { base64 } from "../support/objects.ts";

const notAfter = new Date(Date.now() + 365 * 864e5);

export const decoded = (text = "") => Buffer.from(text, "base64").toString();
export const newAuthority = () => createAuthority({ commonName: crypto.randomUUID(), notAfter });
export const servingPair = (authority) =>
  issueCertificate(authority, { commonName: "hook", hosts: ["127.0.0.1"], notAfter });
export const bundleOf = (...authorities) => authorities.map(({ cert }) => cert).sort().join("");

export const source = (name, text) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace: "default", name },
  data: { "ca.crt": base64(text) },
});

/** Its source, and the label `app` of its targets, are `name`. */
export const injection = (name, spec = {}) => ({
  apiVersion: "farspoke.io/v1alpha1",
  kind: "CAInjection",
  metadata: { name },
  spec: { source: { namespace: "default", name }, targetSelector: { matchLabels: { app: name } }, ...spec },
});

/** With no `rules` it is never called. */
export const hook = (
  name,
  clientConfig = { service: { namespace: "old", name: "old", path: "/x" } },
  rest = {},
) => ({
  name,
  clientConfig,
  admissionReviewVersions: ["v1"],
  sideEffects: "None",
  ...rest,
});

export const configuration = (name, webhooks = [hook("a.example.com")], type = "Validating") => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: `${type}WebhookConfiguration`,
  metadata: { name, labels: { app: name } },
  webhooks,
});

export const convertedCrd = (name, clientConfig) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `things.${name}.example.com`, labels: { app: name } },
  spec: {
    group: `${name}.example.com`,
    scope: "Cluster",
    names: { kind: "Thing", plural: "things" },
    versions: ["v1", "v2"].map((version) => ({
      name: version,
      served: true,
      storage: version === "v1",
      schema: { openAPIV3Schema: { type: "object" } },
    })),
    conversion: { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } },
  },
});

/** Waits until the first hook of `target` trusts just these. */
export function trusts(site, target, ...authorities) {
  return waitUntil(async () => {
    const { webhooks } = await site.get(target);
    assert.equal(decoded(webhooks[0].clientConfig.caBundle), bundleOf(...authorities));
  });
}

/** An admission and conversion webhook. It closes each connection, so every call checks its certificate. */
export async function startWebhook({ cert, key }) {
  let current = { cert, key };
  const webhook = {
    calls: 0,
    url: "",
    serve(next) {
      if (next.cert !== current.cert) server.setSecureContext(current = { cert: next.cert, key: next.key });
    },
    async [Symbol.asyncDispose]() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  const server = createServer(current, async (incoming, outgoing) => {
    const { apiVersion, kind, request: { uid, objects, desiredAPIVersion } } = await json(incoming);
    const convertedObjects = objects?.map((object) => ({ ...object, apiVersion: desiredAPIVersion }));
    const response = objects
      ? { uid, convertedObjects, result: { status: "Success" } }
      : { uid, allowed: true };
    webhook.calls++;
    outgoing.writeHead(200, { "content-type": "application/json", connection: "close" });
    outgoing.end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  webhook.url = `https://127.0.0.1:${server.address().port}/`;
  return webhook;
}
