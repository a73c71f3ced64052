import assert from "node:assert/strict";
import { copyFile, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import { writeRootfs } from "../../build/image.ts";
import { DEFAULT_IMAGE } from "../../src/install/image.ts";
import { assertFansOut } from "../install/fan-out.ts";
import { podOf, probed } from "../install/pod.ts";
import { ROOT } from "../support/checkout.ts";
import { startControlPlane } from "../support/control-plane.ts";
import { BINARY, ensureBinary, runFarspoke } from "../support/farspoke.ts";
import { outputOf, scratchDirectory, startProcess } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";

const [buildahPath, pgrepPath] = [await findProgram("buildah"), await findProgram("pgrep")];
const scratch = await scratchDirectory();
Deno.test.afterAll(() => scratch[Symbol.asyncDispose]());

// Storage of its own, and no need for a container engine.
const STORAGE = ["--storage-driver=vfs", `--root=${scratch.path}/storage`, `--runroot=${scratch.path}/run`];
const buildah = async (...args: string[]) => (await outputOf(buildahPath, [...STORAGE, ...args])).trim();

const context = join(scratch.path, "context");
await ensureBinary();
await writeRootfs(BINARY, join(context, "dist/rootfs"));
for (const file of ["Dockerfile", ".dockerignore"]) await copyFile(join(ROOT, file), join(context, file));
await buildah(
  "build",
  "--isolation=chroot",
  "--build-arg=ROOTFS=prebuilt",
  `--tag=${DEFAULT_IMAGE}`,
  context,
);
const container = await buildah("from", "--pull-never", DEFAULT_IMAGE);
const { config } = JSON.parse(await buildah("inspect", container)).OCIv1;

Deno.test("the image's user is not root, and its only program is farspoke", async () => {
  assert.equal(config.User, "65532:65532");
  const root = await buildah("mount", container);
  const files = (await readdir(root, { recursive: true, withFileTypes: true }))
    .filter((entry) => !entry.isDirectory())
    .map(({ parentPath, name }) => join(parentPath, name).slice(root.length));
  assert.deepEqual(files.filter((path) => !/^\/etc\/|\.so(\.\d+)*$/.test(path)), ["/usr/local/bin/farspoke"]);
});

Deno.test("the manifests' pod runs from the image, on its in-cluster credentials", async () => {
  await using plane = await startControlPlane();
  await plane.kubectl(["apply", "-f=-"], (await runFarspoke(["manifests"])).stdout);
  const pod = await podOf(plane, "farspoke-system", "farspoke-agent");

  const account = join(plane.directory, "account");
  await mkdir(account);
  await writeFile(join(account, "token"), pod.token!);
  await writeFile(join(account, "ca.crt"), plane.authority.cert);
  const mounts = { ...pod.mounts, "/var/run/secrets/kubernetes.io/serviceaccount": account };
  await outputOf("chown", ["-R", config.User, ...Object.values(mounts)]);

  await using run = startProcess(buildahPath, [
    ...STORAGE,
    "run",
    "--isolation=chroot",
    ...Object.entries(mounts).map(([inside, outside]) => `--volume=${outside}:${inside}`),
    // A name, so that the image's resolver is used too.
    "--env=KUBERNETES_SERVICE_HOST=localhost",
    `--env=KUBERNETES_SERVICE_PORT=${new URL(plane.server).port}`,
    container,
    ...config.Entrypoint,
    ...pod.args,
  ]);
  await probed(run, pod);
  await assertFansOut(plane, "by-image");

  const agent = await lastDescendant(run.pid);
  assert.match(await readFile(`/proc/${agent}/status`, "utf8"), /^Name:\tfarspoke$.*^Uid:\t65532\t/ms);
  process.kill(agent, "SIGTERM");
  assert.equal((await run.exited).code, 0, run.logs);
});

async function lastDescendant(pid: number): Promise<number> {
  const child = await outputOf(pgrepPath, ["-P", `${pid}`]).catch(() => "");
  return child ? await lastDescendant(parseInt(child)) : pid;
}
