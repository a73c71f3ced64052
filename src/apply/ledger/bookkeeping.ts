/** Keeps a ledger's lists of kinds and shapes current. */
import type { Ledger } from "../../api/ledger.ts";
import { groupKindOf, type ObjectType } from "../../api/object.ts";
import type { ApplyContext } from "../context.ts";
import type { ResolvedObject } from "../desired.ts";

const MAX_SHAPE_COUNT = 15_000;
const MAX_RECENT_SHAPE_COUNT = 500;

/** Stages the kinds of `objects`, which must be stored before any of them is written. */
export function stageKinds(objects: ResolvedObject[], { ledger, state }: ApplyContext): void {
  const { recentShapes } = state.subscriptions.watches;
  const fieldsByShape = { ...ledger.value.fieldsByShape };
  // What other owners have learned saves writing the ledger a second time.
  for (const { content: { shape } } of objects) {
    if (!(shape in fieldsByShape) && recentShapes.has(shape)) fieldsByShape[shape] = recentShapes.get(shape)!;
  }
  ledger.stage({
    kinds: listDistinctKinds([...ledger.value.kinds, ...objects.map(({ ref }) => ref)]),
    fieldsByShape,
  });
}

/** Stages the shapes that this reconcile has learned, and shares them with other owners. */
export function stageLearnedShapes({ ledger, state }: ApplyContext): void {
  const { recentShapes } = state.subscriptions.watches;
  if (recentShapes.size > MAX_RECENT_SHAPE_COUNT) recentShapes.clear();
  for (const [shape, fields] of ledger.learnedFields) recentShapes.set(shape, fields);
  const entries = new Map([...Object.entries(ledger.value.fieldsByShape), ...ledger.learnedFields]);
  ledger.stage({ fieldsByShape: Object.fromEntries([...entries].slice(-MAX_SHAPE_COUNT)) });
}

/**
 * Returns the kinds and shapes that are still needed once all of `objects` are applied.
 * @param emptyKinds The kinds of which the owner has no object.
 */
export function trimLedger(
  { kinds, fieldsByShape }: Ledger,
  objects: ResolvedObject[],
  emptyKinds: ReadonlySet<string>,
): Partial<Ledger> {
  const getBaseShape = (key: string): string => key.split("-", 1)[0]!;
  const desiredKinds = new Set(objects.map(({ ref }) => groupKindOf(ref)));
  const shapes = new Set(new Set(objects.map(({ content }) => content.shape)).values().map(getBaseShape));
  return {
    kinds: kinds.filter((kind) => desiredKinds.has(groupKindOf(kind)) || !emptyKinds.has(groupKindOf(kind))),
    fieldsByShape: Object.fromEntries(
      Object.entries(fieldsByShape).filter(([key]) => shapes.has(getBaseShape(key))),
    ),
  };
}

/** Returns one entry for each kind, with the last version given. */
function listDistinctKinds(types: ObjectType[]): ObjectType[] {
  const kinds = new Map<string, ObjectType>();
  for (const type of types) kinds.set(groupKindOf(type), type);
  return [...kinds.keys()].sort().map((key) => ({
    apiVersion: kinds.get(key)!.apiVersion,
    kind: kinds.get(key)!.kind,
  }));
}
