import { describeRef, groupKindOf, type KubeObject, type ObjectRef, refOf } from "../../api/object.ts";
import { matchesSelector } from "../../manifest/selector.ts";
import type { Reader, Selection } from "../runner/inputs.ts";

/** A reader for which `given` objects stand in for their live versions. */
export function preferring(given: KubeObject[], live: Reader): Reader {
  const among = (type: Selection): KubeObject[] =>
    given.filter((object) =>
      groupKindOf(object) === groupKindOf(type) &&
      (type.namespace ?? object.metadata.namespace) === object.metadata.namespace
    );
  return {
    watch: live.watch,
    async get<T extends KubeObject>(ref: ObjectRef): Promise<T | undefined> {
      return among(ref).find(({ metadata }) => metadata.name === ref.name) as T | undefined ??
        await live.get<T>(ref);
    },
    async list<T extends KubeObject>(selection: Selection): Promise<T[]> {
      const { selector } = selection;
      const all = [...await live.list<T>(selection), ...among(selection) as T[]];
      return [...new Map(all.map((object) => [describeRef(refOf(object)), object])).values()]
        .filter(({ metadata }) => !selector || matchesSelector(selector, metadata.labels));
    },
  };
}
