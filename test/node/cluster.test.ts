/** The features of the test node on which other tests rely. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { createDeployment, createJob, createWorkload, isReady, startNodeSite } from "../support/node/mod.ts";
import { base64, configMap, object } from "../support/objects.ts";
import { freePort } from "../support/ports.ts";
import { AGENT, type LiveObject, namespace } from "../support/site.ts";

const site = await startNodeSite();
Deno.test.afterAll(() => site.stop());

/** Applies `job`, waits for its completion, and returns its pod's log. */
async function runJob(job: LiveObject): Promise<string> {
  await site.apply(job);
  await waitUntil(async () => assert.equal((await site.get(job)).status.succeeded, 1));
  const [pod] = await site.listPods(job.metadata.namespace, `job-name=${job.metadata.name}`);
  return await site.getPodLogs(pod!);
}

Deno.test("a stand-in image runs its executable under any form of reference", async () => {
  const containers = [
    { image: "nginx" },
    { image: "bitnami/redis:7.2" },
    { image: "quay.io/example/controller:v1.2.3", imagePullPolicy: "Always" },
    { image: `registry.example.com:5000/ingress/controller:v1@sha256:${"0".repeat(64)}` },
  ];
  await site.importImage(containers.map(({ image }) => image), {
    files: { "/opt/app/controller": '#!/bin/sh\necho "started with $1"\n' },
    entrypoint: ["/opt/app/controller"],
  });
  const logs = await Promise.all(
    containers.map((container, index) =>
      runJob(createJob(`default/stand-in-${index}`, "", {
        container: { ...container, command: undefined, args: ["--flag"] },
      }))
    ),
  );
  assert.deepEqual(logs, containers.map(() => "started with --flag\n"));
});

Deno.test("a pod whose image was not imported fails to pull it", async () => {
  await site.apply(createDeployment("default/missing", { container: { image: "localhost/missing:v1" } }));
  await waitUntil(async () => {
    const [pod] = await site.listPods("default", "app=missing");
    assert.match(pod?.status.containerStatuses[0].state.waiting.reason, /^(ErrImagePull|ImagePullBackOff)$/);
  });
});

Deno.test("a pod reaches an exposed port of the host", async () => {
  const port = freePort();
  await using _server = Deno.serve(
    { hostname: "127.0.0.1", port, onListen() {} },
    () => new Response("host"),
  );
  const address = await site.exposeHostPort(port);
  assert.equal(await runJob(createJob("default/client", `wget -q -O - http://${address}`)), "host");
});

Deno.test("the test process reaches a forwarded port of a pod", async () => {
  const deployment = createDeployment("default/server", {
    container: { command: ["sh", "-c", "echo pod > /tmp/index.html; exec httpd -f -p 8080 -h /tmp"] },
  });
  await site.apply(deployment);
  const [pod] = await site.waitForRollout(deployment);
  const address = await site.forwardPodPort(pod!, 8080);
  await waitUntil(async () => assert.equal(await (await fetch(`http://${address}`)).text(), "pod\n"));
});

Deno.test("the API server calls an admission webhook that a pod serves behind a Service", async () => {
  const tls = await site.plane.authority.issue({ commonName: "webhook", hosts: ["webhook.default.svc"] });
  await site.importImage("localhost/webhook:v1", {
    executables: { "/usr/local/bin/deno": Deno.execPath() },
    files: {
      "/webhook.js": `Deno.serve({ port: 8443, ...${JSON.stringify(tls)} }, async (httpRequest) => {
        const { apiVersion, kind, request } = await httpRequest.json();
        const response = { uid: request.uid, allowed: false, status: { message: "denied by the pod" } };
        return Response.json({ apiVersion, kind, response });
      });`,
    },
    entrypoint: ["deno", "run", "--allow-net", "/webhook.js"],
    env: { DENO_DIR: "/tmp", DENO_NO_UPDATE_CHECK: "1" },
  });
  await site.apply(
    createDeployment("default/webhook", { container: { image: "localhost/webhook:v1" } }),
    object("v1", "Service", "default/webhook", {
      spec: { selector: { app: "webhook" }, ports: [{ port: 443, targetPort: 8443 }] },
    }),
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "deny", {
      webhooks: [{
        name: "deny.example.com",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        objectSelector: { matchLabels: { validate: "true" } },
        clientConfig: {
          service: { namespace: "default", name: "webhook" },
          caBundle: base64(site.plane.authority.cert),
        },
        rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["*"], resources: ["configmaps"] }],
      }],
    }),
  );
  const labelled = configMap("default/validated", {}, { metadata: { labels: { validate: "true" } } });
  await waitUntil(() => assert.rejects(site.apply(labelled), /denied by the pod/));
});

Deno.test("a StatefulSet with a bound volume and a DaemonSet get Ready pods", async () => {
  const storage = { accessModes: ["ReadWriteOnce"], storageClassName: "local" };
  await site.apply(
    namespace("workloads"),
    object("v1", "PersistentVolume", "data", {
      spec: {
        ...storage,
        capacity: { storage: "1Mi" },
        hostPath: { path: "/var/lib/data", type: "DirectoryOrCreate" },
      },
    }),
    createWorkload("DaemonSet", "workloads/daemon"),
    createWorkload("StatefulSet", "workloads/database", {
      container: { volumeMounts: [{ name: "data", mountPath: "/data" }] },
      spec: {
        volumeClaimTemplates: [{
          metadata: { name: "data" },
          spec: { ...storage, resources: { requests: { storage: "1Mi" } } },
        }],
      },
    }),
  );
  await waitUntil(async () =>
    assert.deepEqual((await site.listPods("workloads")).map(isReady), [true, true])
  );
});

Deno.test("a HorizontalPodAutoscaler raises replicas to minReplicas", async () => {
  const deployment = createDeployment("default/scaled");
  await site.apply(
    deployment,
    object("autoscaling/v2", "HorizontalPodAutoscaler", "default/scaled", {
      spec: {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "scaled" },
        minReplicas: 2,
        maxReplicas: 3,
      },
    }),
  );
  await waitUntil(async () => assert.equal((await site.get(deployment)).spec.replicas, 2));
});

Deno.test("a Job is deleted with its pod after ttlSecondsAfterFinished", async () => {
  const job = createJob("default/expiring", "true", { spec: { ttlSecondsAfterFinished: 0 } });
  await site.apply(job);
  await site.gone(job);
  await waitUntil(async () => assert.deepEqual(await site.listPods("default", "app=expiring"), []));
});

Deno.test("pods keep running while etcd is restored from a snapshot", async () => {
  const deployment = createDeployment("default/restored");
  await site.apply(deployment);
  const [pod] = await site.waitForRollout(deployment);
  const snapshot = await site.plane.snapshot();
  await site.apply(configMap("default/after-snapshot"));

  await site.plane.restore(snapshot);
  assert.equal(await site.find(configMap("default/after-snapshot")), undefined);
  assert.equal(await site.plane.kubectl(["exec", pod!.metadata.name, "--", "echo", "running"]), "running\n");
});

Deno.test("an agent that runs on the host reaches the API server, and its writes are listed", async () => {
  await using _agent = await site.startAgent();
  const users = new Set((await site.writes()).map(({ user }) => user));
  assert.deepEqual([...users], [AGENT.user]);
});
