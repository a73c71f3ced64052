/** Installs the agent from the output of `farspoke manifests`. */
import { DEFAULT_AGENT_NAMESPACE } from "../../../src/api/names.ts";
import { decodeJoinToken } from "../../../src/link/token.ts";
import { object, secret } from "../objects.ts";
import { outputOf } from "../process.ts";
import { namespace, type Site } from "../site.ts";
import { NODE_IP } from "./addresses.ts";

/** The user that the agent's pod is to the API server. */
export const AGENT_POD_USER = `system:serviceaccount:${DEFAULT_AGENT_NAMESPACE}:farspoke-agent`;
export const AGENT_DEPLOYMENT = object("apps/v1", "Deployment", `${DEFAULT_AGENT_NAMESPACE}/farspoke-agent`);
/** The kubectl arguments that print the logs of all agent pods. */
export const AGENT_LOG_ARGS = [
  "logs",
  `--namespace=${DEFAULT_AGENT_NAMESPACE}`,
  "--selector=app.kubernetes.io/name=farspoke,app.kubernetes.io/component=agent",
  "--tail=-1",
];
const JOIN_SECRET_NAME = "join";

export interface AgentInstallOptions {
  /** The executable that prints the manifests and that the image contains. @default dist/farspoke */
  binary?: string;
  /** A token of a hub from `NodeSite.startHub`. @default that of the previous call */
  joinToken?: string;
  /** The cluster's name. @default that of the previous call */
  name?: string;
  /** More flags for `farspoke manifests`, such as `--replicas=2`. @default those of the previous call */
  manifestFlags?: string[];
}

/** Runs `farspoke manifests | kubectl apply -f -`, after storing `joinToken` in a Secret. */
export async function applyAgentManifests(
  site: Site,
  { binary, image, joinToken, name, manifestFlags = [] }: AgentInstallOptions & {
    binary: string;
    image: string;
  },
): Promise<void> {
  const args = ["manifests", `--image=${image}`, ...(name ? [`--name=${name}`] : []), ...manifestFlags];
  if (joinToken) {
    const { url } = decodeJoinToken(joinToken);
    if (new URL(url).hostname !== NODE_IP) {
      throw new Error(
        `A pod cannot reach ${url}, the URL in joinToken: start the hub with NodeSite.startHub`,
      );
    }
    await site.apply(
      namespace(DEFAULT_AGENT_NAMESPACE),
      secret(`${DEFAULT_AGENT_NAMESPACE}/${JOIN_SECRET_NAME}`, { token: joinToken }),
    );
    args.push(`--join-secret=${JOIN_SECRET_NAME}`);
  }
  await site.plane.kubectl(["apply", "--filename=-"], await outputOf(binary, args, { clearEnv: true }));
}
