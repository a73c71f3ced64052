import { randomBytes } from "node:crypto";
import { messageOf } from "../api/logger.ts";
import type { ObjectRef } from "../api/object.ts";
import type { Occurrence } from "../api/report.ts";
import type { KubeClient } from "./client.ts";

/** Emits a Kubernetes Event about an object. Events are a courtesy, so a failure is only logged. */
export async function emitEvent(
  client: KubeClient,
  about: ObjectRef & { uid?: string },
  { type, reason, message }: Omit<Occurrence, "resource">,
): Promise<void> {
  const now = new Date().toISOString();
  const name = `${about.name.slice(0, 200).replace(/[^a-z0-9]+$/, "")}.${randomBytes(8).toString("hex")}`;
  try {
    await client.create({
      apiVersion: "v1",
      kind: "Event",
      metadata: { name, namespace: about.namespace ?? "default" },
      involvedObject: about,
      type,
      reason,
      message: message.slice(0, 1024),
      source: { component: "farspoke" },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
  } catch (error) {
    client.log.debug("cannot emit an Event", { reason, error: messageOf(error) });
  }
}
