/** Finds the programs that tests run, and installs missing ones under .cache/programs. */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import process from "node:process";
import { CACHE, withLock } from "./checkout.ts";
import { extractDebianPackages, installDebianPackage } from "./debian.ts";
import { outputOf } from "./process.ts";

const CONDA_PACKAGES = {
  "etcd": "etcd",
  "kube-apiserver": "kubernetes-server=1.34",
  "kube-controller-manager": "kubernetes-server=1.34",
  "kube-scheduler": "kubernetes-server=1.34",
  "kubelet": "kubernetes-server=1.34",
  "kubectl": "kubernetes-client=1.34",
  "helm": "kubernetes-helm",
  "initdb": "postgresql",
  "postgres": "postgresql",
  "nginx": "nginx",
  "zsh": "zsh",
  "fish": "fish",
} as const;

/** What conda-forge lacks. The first package that this release of Debian has is taken. */
const DEBIAN_PACKAGES = {
  promtool: ["promtool", "prometheus"],
  tinyproxy: ["tinyproxy-bin"],
};

/** Programs that need their dependencies and data files at system paths, so that only root can install them. */
const SYSTEM_PACKAGES = {
  "buildah": { packageName: "buildah", commands: ["buildah"] },
  "chromium": { packageName: "chromium", commands: ["chromium", "chromium-browser", "google-chrome"] },
  "git": { packageName: "git", commands: ["git"] },
  "pgrep": { packageName: "procps", commands: ["pgrep"] },
  "systemd-analyze": { packageName: "systemd", commands: ["systemd-analyze"] },
};

type SystemProgram = keyof typeof SYSTEM_PACKAGES;
type DebianProgram = keyof typeof DEBIAN_PACKAGES;
export type Program = keyof typeof CONDA_PACKAGES | DebianProgram | SystemProgram;

const isSystemProgram = (name: Program): name is SystemProgram => name in SYSTEM_PACKAGES;
const isFromDebian = (name: Program): name is DebianProgram => name in DEBIAN_PACKAGES;

const ENVTEST = {
  version: "v1.34.1",
  programs: ["etcd", "kube-apiserver", "kubectl"],
  sha512: new Map([
    [
      "darwin-amd64",
      "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
    ],
    [
      "darwin-arm64",
      "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
    ],
    [
      "linux-amd64",
      "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
    ],
    [
      "linux-arm64",
      "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
    ],
  ]),
};

/** A program in `KUBEBUILDER_ASSETS` or on PATH, if there is one. */
export function findOnPath(name: string): string | undefined {
  const { KUBEBUILDER_ASSETS = "", PATH = "" } = process.env;
  return [KUBEBUILDER_ASSETS, ...PATH.split(delimiter), "/usr/sbin"]
    .filter(Boolean).map((directory) => join(directory, name)).find((path) => existsSync(path));
}

/** The path of a program, which is installed first if need be. */
export async function findProgram(name: Program): Promise<string> {
  const found = findOnPath(name);
  if (found) return found;
  if (isSystemProgram(name)) return await withLock("programs", () => installSystemProgram(name));
  if (isFromDebian(name)) {
    return join(await extractFromDebian(name, [DEBIAN_PACKAGES[name]]), "usr/bin", name);
  }
  const conda = findConda();
  const spec = CONDA_PACKAGES[name];
  if (conda) return join(await installOnce(spec, (prefix) => installFromConda(conda, spec, prefix)), name);
  if (ENVTEST.programs.includes(name)) {
    return join(await installOnce(`envtest-${ENVTEST.version}`, installEnvtest), name);
  }
  throw new Error(`Cannot find ${name}: put it on PATH, or install micromamba so that it can be fetched`);
}

/** A Kubernetes component. With a version, such as `1.25`, it comes from conda-forge whatever is on PATH. */
export async function findServer(
  name: "kube-apiserver" | "kube-controller-manager" | "kube-scheduler" | "kubelet",
  version: string | undefined = process.env.TEST_KUBERNETES,
): Promise<string> {
  if (!version) return await findProgram(name);
  const conda = findConda();
  if (!conda) throw new Error(`Cannot fetch Kubernetes ${version}: install micromamba`);
  const spec = `kubernetes-server=${version}`;
  return join(await installOnce(spec, (prefix) => installFromConda(conda, spec, prefix)), name);
}

function findConda(): string | undefined {
  return findOnPath("micromamba") ?? findOnPath("conda");
}

/** Installs the package of `name` with apt-get, unless one of its commands is on PATH. */
async function installSystemProgram(name: SystemProgram): Promise<string> {
  const { packageName, commands } = SYSTEM_PACKAGES[name];
  const findCommand = (): string | undefined => commands.map(findOnPath).find(Boolean);
  if (!findCommand() && process.getuid?.() === 0 && findOnPath("apt-get")) {
    await installDebianPackage(packageName);
  }
  const path = findCommand();
  if (path) return path;
  throw new Error(
    `Cannot find ${
      commands.join(" or ")
    } on PATH: install the package ${packageName}, or run as root on Debian`,
  );
}

/**
 * Extracts Debian packages into the cache, once for each `name`.
 * @param packages For each package, its alternative names.
 * @returns The directory that corresponds to `/` in the packages.
 */
export async function extractFromDebian(name: string, packages: string[][]): Promise<string> {
  if (!findOnPath("apt-get")) throw new Error(`Cannot install ${name}: apt-get is not on PATH`);
  return dirname(await installOnce(`debian-${name}`, (prefix) => extractDebianPackages(packages, prefix)));
}

/** Gives the `bin` directory of a cached installation. An interrupted one is made again. */
function installOnce(name: string, install: (prefix: string) => Promise<void>): Promise<string> {
  const prefix = join(CACHE, "programs", name.replace("=", "-"));
  const marker = join(prefix, ".complete");
  return withLock("programs", async () => {
    if (!existsSync(marker)) {
      console.error(`Installing ${name} in ${prefix}`);
      await rm(prefix, { recursive: true, force: true });
      await install(prefix);
      await writeFile(marker, "");
    }
    return join(prefix, "bin");
  });
}

async function installFromConda(conda: string, spec: string, prefix: string): Promise<void> {
  await outputOf(conda, [
    "create",
    "-y",
    "-q",
    "-p",
    prefix,
    "--override-channels",
    "-c",
    "conda-forge",
    spec,
  ]);
}

async function installEnvtest(prefix: string): Promise<void> {
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const expected = ENVTEST.sha512.get(platform);
  if (!expected) throw new Error(`No envtest release for ${platform}: set KUBEBUILDER_ASSETS`);
  const release = `envtest-${ENVTEST.version}`;
  const url =
    `https://github.com/kubernetes-sigs/controller-tools/releases/download/${release}/${release}-${platform}.tar.gz`;
  const response = await fetch(url);
  if (!response.ok) throw new Error(`Cannot download ${url}: HTTP ${response.status}`);
  await unpackEnvtest(await response.bytes(), expected, join(prefix, "bin"));
}

/** Unpacks an envtest archive into `directory`, unless its checksum is wrong. */
export async function unpackEnvtest(archive: Uint8Array, sha512: string, directory: string): Promise<void> {
  const actual = createHash("sha512").update(archive).digest("hex");
  if (actual !== sha512) throw new Error(`The envtest archive has SHA-512 ${actual}, not ${sha512}`);
  await mkdir(directory, { recursive: true });
  await outputOf("tar", ["-xzf", "-", "--strip-components=2", "-C", directory], { stdin: archive });
}
