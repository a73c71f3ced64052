/** The flags that `agent` and `check-kubeconfig` share. */
import { Option } from "@commander-js/extra-typings";
import type { OptIn } from "../../kube/kubeconfig/policy.ts";

type OptInOption<Usage extends string> = Option<Usage, undefined, undefined, undefined, false, OptIn>;

const WHERE = "in a local kubeconfig, or in all, those in Secrets too";

export function allowExecOption(): OptInOption<"--allow-exec <where>"> {
  return new Option("--allow-exec <where>", `accept exec credential plugins ${WHERE}`)
    .choices(["local", "all"] as const);
}

export function allowInsecureTlsOption(): OptInOption<"--allow-insecure-tls <where>"> {
  return new Option("--allow-insecure-tls <where>", `accept unverified TLS and http:// servers ${WHERE}`)
    .choices(["local", "all"] as const);
}
