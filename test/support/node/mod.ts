/** A real node for tests: a control plane, a kubelet and containerd in namespaces of their own. */
export { NODE_IP, NODE_NAME } from "./addresses.ts";
export { AGENT_DEPLOYMENT, AGENT_POD_USER, type AgentInstallOptions } from "./agent-pod.ts";
export { BUSYBOX_IMAGE, type NodeSiteOptions } from "./cluster.ts";
export { isReady } from "./pods.ts";
export { type NodeSite, startNodeSite } from "./site.ts";
export { IDLE_COMMAND, type StandInImage } from "./stand-in-image.ts";
export { createDeployment, createJob, createPodTemplate, createWorkload } from "./workloads.ts";
