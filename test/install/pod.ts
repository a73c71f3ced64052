/** Does a kubelet's part for a Deployment that is stored on a control plane, which has no nodes. */
import { Buffer } from "node:buffer";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ControlPlane } from "../support/control-plane.ts";
import { startFarspoke } from "../support/farspoke.ts";
import { freePort } from "../support/ports.ts";
import type { RunningProcess } from "../support/process.ts";

export interface Pod {
  /** The container's own, but that it listens on `address`. */
  args: string[];
  env: Record<string, string>;
  /** The directory on this machine behind each mount path. */
  mounts: Record<string, string>;
  address: string;
  /** The ServiceAccount's token, if the pod mounts it. */
  token?: string;
  /** The URLs of the liveness and readiness probes. */
  probes: string[];
}

export async function podOf(
  plane: ControlPlane,
  namespace: string,
  name: string,
  port = freePort(),
): Promise<Pod> {
  const get = async (kind: string, name: string) =>
    JSON.parse(await plane.kubectl(["get", kind, name, "-n", namespace, "-o", "json"]));
  const secretValue = async (name: string, key: string) =>
    Buffer.from((await get("secret", name)).data[key], "base64");
  const { spec } = (await get("deployment", name)).spec.template;
  const [container] = spec.containers;

  const env: Record<string, string> = {};
  for (const { name, value, valueFrom } of container.env ?? []) {
    env[name] = value ?? String(await secretValue(valueFrom.secretKeyRef.name, valueFrom.secretKeyRef.key));
  }

  const mounts: Record<string, string> = {};
  const volumes = await mkdtemp(join(plane.directory, "pod-"));
  for (const { name, mountPath } of container.volumeMounts) {
    const directory = mounts[mountPath] = join(volumes, name);
    await mkdir(directory);
    const { secret } = spec.volumes.find((volume: { name: string }) => volume.name === name);
    if (!secret) continue;
    const all = Object.keys((await get("secret", secret.secretName)).data).map((key) => ({ key, path: key }));
    for (const { key, path } of secret.items ?? all) {
      await writeFile(join(directory, path), await secretValue(secret.secretName, key), {
        mode: secret.defaultMode,
      });
    }
  }

  const address = `127.0.0.1:${port}`;
  const listen = `--listen=:${container.ports[0].containerPort}`;
  if (!container.args.includes(listen)) throw new Error(`${name} does not listen on its container port`);
  return {
    args: container.args.map((arg: string) => arg === listen ? `--listen=${address}` : arg),
    env,
    mounts,
    address,
    token: spec.automountServiceAccountToken === false
      ? undefined
      : (await plane.kubectl(["create", "token", spec.serviceAccountName, "-n", namespace])).trim(),
    probes: [container.livenessProbe, container.readinessProbe]
      .map(({ httpGet }) => `${httpGet.scheme.toLowerCase()}://${address}${httpGet.path}`),
  };
}

/** The pod's arguments or variables, with this machine's directories in place of the mount paths. */
export function onHost<T extends string[] | Record<string, string>>({ mounts }: Pod, values: T): T {
  const mapped = Object.entries(mounts).reduce(
    (text, [from, to]) => text.replaceAll(from, to),
    JSON.stringify(values),
  );
  return JSON.parse(mapped);
}

/** Runs the pod's command with the compiled binary, and waits until its probes pass. */
export async function runOnHost(plane: ControlPlane, pod: Pod): Promise<RunningProcess> {
  const credentials = pod.token && { KUBECONFIG: await plane.kubeconfigFor({ token: pod.token }) };
  const env = { ...onHost(pod, pod.env), ...credentials };
  return await probed(
    await startFarspoke(onHost(pod, pod.args), { env, clearEnv: true, from: "binary" }),
    pod,
  );
}

export async function probed(server: RunningProcess, { probes }: Pod): Promise<RunningProcess> {
  for (const url of probes) {
    const { get } = url.startsWith("https:") ? await import("node:https") : await import("node:http");
    // A kubelet does not verify the certificate either.
    await server.until(() =>
      new Promise((resolve, reject) => {
        get(url, { rejectUnauthorized: false, agent: false }, (answer) =>
          resolve(answer.resume().statusCode === 200))
          .on("error", reject);
      })
    );
  }
  return server;
}
