import assert from "node:assert/strict";
import { existsSync, mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { endpointFor } from "../../src/kube/kubeconfig/endpoint.ts";
import { execPlugin } from "../../src/kube/kubeconfig/exec-plugin.ts";
import { LocalKubeconfig, type LocalKubeconfigOptions } from "../../src/kube/kubeconfig/local.ts";
import { toYaml } from "../../src/manifest/write.ts";
import { waitUntil } from "../support/wait-until.ts";
import { runFarspoke } from "../support/farspoke.ts";
import { scratchDirectory } from "../support/process.ts";
import { authority, exec, expired, inline, kubeconfig, valid } from "./samples.ts";

async function scratch() {
  const directory = await scratchDirectory();
  function write(name: string, content: unknown) {
    const path = join(directory.path, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : toYaml(content), { mode: 0o700 });
    return path;
  }
  return { ...directory, write };
}

function connectionOf(source: LocalKubeconfig | LocalKubeconfigOptions) {
  const admission = (source instanceof LocalKubeconfig ? source : new LocalKubeconfig(source)).current();
  if (!admission.valid) throw new Error(`${admission.reason}: ${admission.message}`);
  return admission.connection;
}

function endpointOf(options: LocalKubeconfigOptions) {
  const local = new LocalKubeconfig(options);
  return endpointFor(connectionOf(local), (reread) => local.current(reread));
}

const withToken = (token: string) => kubeconfig({ user: { token } });

Deno.test("credentials come from the path, KUBECONFIG, ~/.kube/config or the pod, in that order", async () => {
  await using files = await scratch();
  files.write(".kube/config", withToken("home"));
  files.write("account/token", "pod\n");
  files.write("account/ca.crt", authority.cert);
  const pod = { KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: "8080" };
  const home = { ...pod, HOME: files.path };
  const env = { ...home, KUBECONFIG: files.write("listed", withToken("listed")) };
  const serviceAccountDirectory = join(files.path, "account");

  assert.equal(connectionOf({ path: files.write("named", withToken("named")), env }).token, "named");
  assert.equal(connectionOf({ env }).token, "listed");
  assert.equal(connectionOf({ env: home }).token, "home");
  const { token, server, ca } = connectionOf({ env: pod, serviceAccountDirectory });
  assert.deepEqual({ token, server, ca }, { token: "pod", server: "https://[::1]:8080", ca: authority.cert });

  assert.throws(() => connectionOf({ env: {} }), /no credentials found/);
  assert.throws(
    () => connectionOf({ env: { ...home, KUBECONFIG: join(files.path, "typo") } }),
    /no file in KUBECONFIG/,
  );
});

Deno.test("KUBECONFIG merges as kubectl does, with paths relative to the file that holds them", async () => {
  await using files = await scratch();
  files.write("a/token", "from-a");
  const paths = [
    join(files.path, "missing"),
    "",
    files.write("empty", ""),
    files.write("a/config", { users: [{ name: "c0", user: { tokenFile: "token" } }] }),
    files.write("b/config", kubeconfig({ user: exec("never") }, { user: exec("never") })),
    files.write("c/config", {
      ...kubeconfig({ cluster: { server: "https://127.0.0.1:2" } }),
      "current-context": "c1",
    }),
  ];
  const env = { KUBECONFIG: paths.join(":") };
  const { context, token, server, exec: plugin } = connectionOf({ env });
  assert.deepEqual([context, token, server, plugin], ["c0", "from-a", "https://127.0.0.1:1", undefined]);
  assert.throws(() => connectionOf({ env, context: "c1" }), /KubeConfigExecNotAllowed/);
});

Deno.test("a rotated token keeps the connections, and a rotated certificate replaces them", async () => {
  await using files = await scratch();
  const rotate = ({ cert, key }: typeof valid) => [files.write("cert", cert), files.write("key", key)];
  // The next pair may be of the same size, and written within one tick of the file system's clock.
  for (const path of rotate(valid)) utimesSync(path, 1, 1);
  files.write("token", "one");
  const user = { "tokenFile": "token", "client-certificate": "cert", "client-key": "key" };
  const endpoint = endpointOf({ path: files.write("config", kubeconfig({ user })) });
  const first = await endpoint.credentials();
  assert.deepEqual([first.headers, first.tls.cert], [{ authorization: "Bearer one" }, valid.cert]);

  files.write("token", "two");
  const second = await endpoint.credentials({ refresh: true });
  assert.equal(second.headers.authorization, "Bearer two");
  assert.equal(second.tls, first.tls);

  const renewed = await authority.issue({ commonName: "agent" });
  rotate(renewed);
  await waitUntil(async () => (await endpoint.credentials()).tls.cert === renewed.cert);
});

Deno.test("an endpoint never takes credentials that are meant for another server", async () => {
  await using files = await scratch();
  const endpoint = endpointOf({ path: files.write("config", withToken("ours")) });
  files.write(
    "config",
    kubeconfig({ cluster: { server: "https://127.0.0.1:2" }, user: { token: "theirs" } }),
  );
  assert.equal((await endpoint.credentials({ refresh: true })).headers.authorization, "Bearer ours");
});

Deno.test("switching or deleting the context never moves a running agent to another cluster", async () => {
  await using files = await scratch();
  const both = kubeconfig({}, { cluster: { server: "https://127.0.0.1:2" } }, { user: { token: "renamed" } });
  const local = new LocalKubeconfig({ path: files.write("config", both) });
  assert.equal(connectionOf(local).context, "c0");
  files.write("config", { ...both, "current-context": "c1" });
  assert.equal(connectionOf(local).context, "c0");
  files.write("config", { ...both, "current-context": "c1", "contexts": both.contexts.slice(1) });
  assert.throws(() => connectionOf(local), /context "c0" is gone/);
  files.write("config", {
    ...both,
    "current-context": "c2",
    "contexts": both.contexts.slice(1),
    "preferences": {},
  });
  assert.equal(connectionOf(local).token, "renamed");
});

Deno.test("a certificate that runs out is rejected with no change to the file", async () => {
  await using files = await scratch();
  const brief = await authority.issue({ commonName: "agent", notAfter: new Date(Date.now() + 2000) });
  const local = new LocalKubeconfig({ path: files.write("config", kubeconfig({ user: inline(brief) })) });
  local.current();
  await waitUntil(() => assert.throws(() => connectionOf(local), /KubeConfigCredentialExpired/));
});

Deno.test("an allowed exec plugin is run once, and again after a 401; its output is never quoted", async () => {
  await using files = await scratch();
  files.write("plugin", `#!/bin/sh\ncd "$(dirname "$0")"\necho "$KUBERNETES_EXEC_INFO" > info\ncat output`);
  const output = (token: string) => files.write("output", JSON.stringify({ status: { token } }));
  const options = {
    path: files.write("config", kubeconfig({ user: exec("./plugin") })),
    allowExec: "local",
  } as const;
  const endpoint = endpointOf(options);
  output("one");
  assert.equal((await endpoint.credentials()).headers.authorization, "Bearer one");
  assert.equal(JSON.parse(Deno.readTextFileSync(join(files.path, "info"))).kind, "ExecCredential");
  output("two");
  assert.equal((await endpoint.credentials()).headers.authorization, "Bearer one");
  assert.equal((await endpoint.credentials({ refresh: true })).headers.authorization, "Bearer two");

  files.write("output", "canary");
  await assert.rejects(endpointOf(options).credentials(), (error: Error) => {
    assert.match(error.message, /did not print an ExecCredential/);
    return !error.message.includes("canary");
  });
});

Deno.test("an exec plugin that fails is not run for every request, and is run again in time", async () => {
  await using files = await scratch();
  const command = files.write("plugin", `#!/bin/sh\ncd "$(dirname "$0")"\necho >> runs\ncat output`);
  const plugin = execPlugin({ command, args: [], env: [] });
  for (let request = 0; request < 100; request++) await assert.rejects(plugin(), /the exec plugin failed/);
  assert(Deno.readTextFileSync(join(files.path, "runs")).length < 10);
  files.write("output", JSON.stringify({ status: { token: "mended" } }));
  assert.equal((await waitUntil(plugin)).authorization, "Bearer mended");
});

Deno.test("an exec plugin that hangs is killed", async () => {
  await using files = await scratch();
  const pidFile = join(files.path, "pid");
  const command = files.write("plugin", `#!/bin/sh\ntrap "" TERM\necho $$ > ${pidFile}\nexec sleep 600`);
  await assert.rejects(execPlugin({ command, args: [], env: [] }, 5000)(), /no answer in 5s/);
  const pid = Deno.readTextFileSync(pidFile).trim();
  await waitUntil(() => !existsSync(`/proc/${pid}`));
});

Deno.test("check-kubeconfig gives its verdict as text, JSON and exit status, and runs nothing", async () => {
  await using files = await scratch();
  const marker = join(files.path, "ran");
  const withExec = files.write("exec.yaml", kubeconfig({ user: exec("/bin/touch", marker) }));
  files.write("token", "t");
  const withFile = files.write(
    "file.yaml",
    kubeconfig({ user: { tokenFile: "token" } }, { user: inline(expired) }),
  );
  const rows: [string[], number, string][] = [
    [[withExec], 1, "KubeConfigExecNotAllowed"],
    [[withExec, "--allow-exec", "local"], 0, "KubeConfigValid"],
    [[withExec, "--allow-exec", "local", "--untrusted"], 1, "KubeConfigExecNotAllowed"],
    [[withFile], 0, "KubeConfigValid"],
    [[withFile, "--context", "c1"], 1, "KubeConfigCredentialExpired"],
    [[withFile, "--untrusted"], 1, "KubeConfigFileReferenceNotAllowed"],
    [["-"], 0, "KubeConfigValid"],
  ];
  const stdin = toYaml(kubeconfig({ user: inline(valid) }));
  for (const [args, code, reason] of rows) {
    const result = await runFarspoke(["check-kubeconfig", ...args, "-o", "json"], { stdin });
    const { message, ...verdict } = JSON.parse(result.stdout);
    assert.deepEqual([result.code, verdict], [code, { valid: code === 0, reason }], message);
  }
  assert.match(
    (await runFarspoke(["check-kubeconfig", withExec])).stdout,
    /^KubeConfigExecNotAllowed: user "c0" runs/,
  );
  assert.equal((await runFarspoke(["check-kubeconfig", join(files.path, "missing")])).code, 2);
  assert(!existsSync(marker));
});
