/** Applies a batch of manifests with kubectl, Helm or Bundles, and reports the errors by object name. */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ANNOTATION, DEFAULT_AGENT_NAMESPACE } from "../../src/api/names.ts";
import { findCondition } from "../../src/api/status.ts";
import { waitUntil } from "../support/wait-until.ts";
import { bundle, manifests, secret } from "../support/objects.ts";
import { runProcess } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import type { LiveObject, Site } from "../support/site.ts";
import { toYamlStream } from "../support/yaml.ts";

/** The error message of each object that was rejected, by name. */
export type ApplyErrors = Map<string, string>;

/** Runs `kubectl COMMAND -f -`, which continues after an object is rejected. */
export async function runKubectl(
  site: Site,
  namespace: string,
  command: string[],
  objects: LiveObject[],
): Promise<ApplyErrors> {
  if (objects.length === 0) return new Map();
  const { stdout, stderr } = await runProcess(await findProgram("kubectl"), [
    ...command,
    `--kubeconfig=${site.plane.kubeconfigPath}`,
    `--cache-dir=${join(site.plane.directory, "kubectl")}`,
    `--namespace=${namespace}`,
    "--output=name",
    "--filename=-",
  ], { stdin: toYamlStream(objects), env: { GOGC: "400" } });
  const acceptedNames = new Set(stdout.split("\n").map((line) => line.split("/")[1]));
  const messages = stderr.split(/^(?=Error from server|error|The \w+ "|Warning)/mi)
    .filter((message) => !/^warning/i.test(message));
  const rejectedNames = objects.map(({ metadata }) => metadata.name).filter((name) =>
    !acceptedNames.has(name)
  );
  return new Map(rejectedNames.map((name) => {
    const message = messages.find((text) => text.includes(`"${name}"`)) ??
      (rejectedNames.length === 1 ? messages.at(-1) : undefined);
    assert.ok(message, `kubectl ${command.join(" ")} neither accepted nor rejected ${name}:\n${stderr}`);
    return [name, message.replace(/^.*error when patching "STDIN": /s, "").trim()];
  }));
}

/**
 * Installs or upgrades a release that holds `objects`. Helm computes its next patch from the last successful
 * revision, so a failed upgrade is repeated without the rejected objects, which deletes them.
 */
export async function runHelm(
  site: Site,
  namespace: string,
  objects: LiveObject[],
  { serverSide, release = serverSide ? "server-side" : "client-side" }: {
    serverSide: boolean;
    release?: string;
  },
): Promise<ApplyErrors> {
  if (objects.length === 0) return new Map();
  const chartDirectory = join(site.plane.directory, `chart-${randomUUID()}`);
  await mkdir(join(chartDirectory, "templates"), { recursive: true });
  await writeFile(join(chartDirectory, "Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n");
  await writeFile(join(chartDirectory, "templates/objects.yaml"), toYamlStream(objects));
  const helmHome = join(site.plane.directory, "helm");
  const { code, stderr } = await runProcess(await findProgram("helm"), [
    "upgrade",
    "--install",
    release,
    chartDirectory,
    `--kubeconfig=${site.plane.kubeconfigPath}`,
    `--namespace=${namespace}`,
    "--disable-openapi-validation",
    `--server-side=${serverSide}`,
    `--force-conflicts=${serverSide}`,
  ], {
    env: { GOGC: "400", HELM_CACHE_HOME: helmHome, HELM_CONFIG_HOME: helmHome, KUBECACHEDIR: helmHome },
  });
  if (code === 0) return new Map();
  const messages = stderr.slice(stderr.search(/^Error: /m)).trim().split(" && ");
  const errors: ApplyErrors = new Map();
  for (const { metadata: { name } } of objects) {
    const message = messages.find((text) => new RegExp(`\\b${name}\\b`).test(text));
    if (message) errors.set(name, message);
  }
  assert.ok(errors.size > 0, `helm upgrade failed, and named no object:\n${stderr}`);
  const accepted = objects.filter(({ metadata }) => !errors.has(metadata.name));
  return new Map([...errors, ...await runHelm(site, namespace, accepted, { serverSide, release })]);
}

/** `status.failures` lists at most this many objects. */
export const MAX_BUNDLE_OBJECT_COUNT = 25;

const RETRY_TIMEOUT_MS = 10_000;

/** Applies `objects` as the Bundle `name`. Returns the errors of both the validation and the apply. */
export async function applyBundle(
  site: Site,
  namespace: string,
  name: string,
  objects: LiveObject[],
  { adopt }: { adopt: boolean },
): Promise<ApplyErrors> {
  const errors = await replaceBundle(site, namespace, name, objects, { adopt });
  if (errors.size === 0) return errors;
  // One invalid object holds back the whole revision, unless it is a rollback.
  const rollbackId = randomUUID();
  return new Map([...errors, ...await replaceBundle(site, namespace, name, objects, { adopt, rollbackId })]);
}

/** Creates or replaces the Bundle `name`, and waits until the agent has applied or rejected the revision. */
async function replaceBundle(
  site: Site,
  namespace: string,
  name: string,
  objects: LiveObject[],
  { adopt, rollbackId }: { adopt: boolean; rollbackId?: string },
): Promise<ApplyErrors> {
  // Only Secrets go into `secretRefs`, because the agent redacts the errors of manifests from there.
  const { secrets = [], inline = [] } = Object.groupBy(
    objects,
    ({ kind }) => kind === "Secret" ? "secrets" : "inline",
  );
  const token = randomUUID();
  if (secrets.length > 0) {
    await site.apply(
      secret(`${DEFAULT_AGENT_NAMESPACE}/${token}`, { "secrets.yaml": toYamlStream(secrets) }),
    );
  }
  const owner = bundle(name, {
    targetNamespace: namespace,
    resources: manifests(...inline),
    secretRefs: secrets.length > 0 ? [{ name: token }] : undefined,
    commonMetadata: { annotations: { [ANNOTATION.skipHealthCheck]: "true" } },
    prune: false,
    rollbackId,
    ...(adopt && { adopt: "Own", forceConflicts: true }),
  });
  owner.metadata.annotations = { [ANNOTATION.reconcileAt]: token };
  // A JSON patch stores the nulls in the manifests verbatim.
  await (await site.find(owner)
    ? site.patch(owner, [
      { op: "replace", path: "/spec", value: owner.spec },
      { op: "replace", path: "/metadata/annotations", value: owner.metadata.annotations },
    ])
    : site.client.create(owner));

  let retryDeadline: number | undefined;
  const status = await waitUntil(async () => {
    const { metadata, status } = await site.get(owner);
    const description = `Bundle ${name} has the status ${JSON.stringify(status)}`;
    assert.equal(status?.observedGeneration, metadata.generation, description);
    assert.equal(status.lastHandledReconcileAt, token, description);
    retryDeadline ??= performance.now() + RETRY_TIMEOUT_MS;
    const isFinal = findCondition(status, "Applied")?.status === "True" || findCondition(status, "Stalled");
    assert.ok(isFinal || performance.now() > retryDeadline, description);
    return status;
  });
  const failures: { object: string; reason: string; message: string }[] = status.failures ?? [];
  assert.ok(
    failures.length > 0 || findCondition(status, "Applied")?.status === "True",
    `Bundle ${name} is not applied, and lists no failed object: ${JSON.stringify(status)}`,
  );
  return new Map(
    failures.map(({ object, reason, message }) => [object.split("/").at(-1)!, `${reason}: ${message}`]),
  );
}
