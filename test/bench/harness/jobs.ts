import type { KubeObject } from "../../../src/api/object.ts";
import { configMap, inNamespace, randomText, range, secret, SOURCE_NAMESPACE } from "./objects.ts";

/** Work that every contender is given: these objects should exist. Each call below draws new content. */
export interface Job {
  name: string;
  objects: KubeObject[];
}

export interface FanoutJob extends Job {
  source: KubeObject;
}

export interface TemplateJob extends Job {
  /** Each object holds this, and then the name of its namespace. */
  prefix: string;
}

export interface BundleJob extends Job {
  bundles: { name: string; objects: KubeObject[] }[];
}

export function fanoutJob(name: string, namespaces: string[], bytes = 1024): FanoutJob {
  const source = secret(SOURCE_NAMESPACE, name, bytes);
  return { name, source, objects: namespaces.map((namespace) => inNamespace(source, namespace)) };
}

export function templateJob(name: string, namespaces: string[]): TemplateJob {
  const prefix = randomText(1024);
  return { name, prefix, objects: namespaces.map((space) => configMap(space, name, prefix + space)) };
}

export function configMaps(name: string, length: number): KubeObject[] {
  return range(length).map((index) => configMap(SOURCE_NAMESPACE, `${name}-${index}`, randomText(1024)));
}

export function bundleJob(name: string, objects: KubeObject[], bundleCount: number): BundleJob {
  const groups = Map.groupBy(objects, (_, index) => index % bundleCount);
  return {
    name,
    objects,
    bundles: [...groups].map(([index, objects]) => ({ name: `${name}-${index}`, objects })),
  };
}
