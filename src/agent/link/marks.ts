/** Proof that the link made an object. A mark covers the object's own name, so a copy of it proves nothing. */
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { refOf } from "../../api/object.ts";
import { sha256 } from "../../link/digest.ts";

const MARK = "farspoke.io/link-mark";

function markOf({ kind, namespace, name }: ObjectRef): string {
  return sha256(`${kind}/${namespace}/${name}`).slice(0, 22);
}

/** The annotation that marks the object at `ref`. */
export function mark(ref: ObjectRef): Record<string, string> {
  return { [MARK]: markOf(ref) };
}

export function isMarked(object: KubeObject): boolean {
  return object.metadata.annotations?.[MARK] === markOf(refOf(object));
}
