/** What a pod gets from lists that may hold duplicate keys. */

export interface EnvVar {
  name: string;
  value?: string;
}

/** Computes a container's environment as the kubelet does: `$(NAME)` reads earlier entries, and the last entry wins. */
export function resolveEnvironment(entries: EnvVar[]): Record<string, string> {
  const environment: Record<string, string> = {};
  for (const { name, value = "" } of entries) {
    environment[name] = value.replace(/\$\((\w+)\)/g, (reference, key) => environment[key] ?? reference);
  }
  return environment;
}

/** Lists the distinct names of `imagePullSecrets`, in the order in which the kubelet first tries them. */
export function listPullSecretNames(references: { name: string }[]): string[] {
  return [...new Set(references.map(({ name }) => name))];
}
