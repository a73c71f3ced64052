/** Health and diagnosis of a Pod. */
import { isRecord, type KubeObject } from "../api/object.ts";
import { findCondition, parseConditions, requireCondition } from "./conditions.ts";
import { type JsonRecord, readNumber, readRecord, readRecords, readString } from "./json.ts";
import type { RuleInput } from "./rule.ts";
import { createFailed, createProgressing, type Health, HEALTHY } from "./verdict.ts";

/** Why a pod is not running correctly. */
export interface PodDiagnosis {
  reason: string;
  /** Not redacted or truncated. It omits back-off durations and restart counts, so a restart does not change it. */
  message?: string;
  /** No container is running, sidecars excepted, and none can until something changes. False once the pod has ended. */
  blocked: boolean;
}

interface Container {
  /** `container "app"` or `init container "setup"`. */
  label: string;
  isSidecar: boolean;
  isReady: boolean;
  isRunning: boolean;
  restartCount: number;
  waiting?: JsonRecord;
  terminated?: JsonRecord;
  lastTerminated?: JsonRecord;
}

const CRASH_LOOP = "CrashLoopBackOff";
const STARTUP_REASONS = new Set(["ContainerCreating", "PodInitializing"]);
/** The kubelet reports these for a container that it lost track of, as after a reboot of the node. */
const LOST_CONTAINER_REASONS = new Set(["Unknown", "ContainerStatusUnknown"]);

/** A Pod is healthy when it is ready or has succeeded, and fails when it has failed or is in a crash loop. */
export function assessPod({ object, status, conditions }: RuleInput): Health {
  if (status.phase === "Succeeded") return HEALTHY;
  const diagnosis = diagnosePod(object);
  if (status.phase === "Failed") {
    return createFailed(diagnosis?.message ?? "status.phase is Failed", "PodFailed");
  }
  const crashLooping = parseContainers(object).find(isInBackOff);
  if (crashLooping) return createFailed(describeCrashLoop(crashLooping), CRASH_LOOP);
  const readiness = requireCondition(conditions, "Ready");
  if (readiness.state === "healthy" || !diagnosis) return readiness;
  return createProgressing(diagnosis.message ?? readiness.message, diagnosis.reason);
}

/**
 * Explains why `pod` is not running correctly, from its status.
 * @returns `undefined` if the pod is running, is starting normally or has succeeded.
 */
export function diagnosePod(pod: KubeObject): PodDiagnosis | undefined {
  const status = readRecord(pod.status);
  if (status.phase === "Succeeded") return undefined;
  const containers = parseContainers(pod);
  if (status.phase === "Failed") return diagnoseFailedPod(status, containers);

  const diagnoses = containers.flatMap((container) => diagnoseContainer(container) ?? []);
  const diagnosis = diagnoses.find(({ blocked }) => blocked) ?? diagnoses[0];
  if (diagnosis) {
    const hasActiveContainer = containers.some(({ isSidecar, isRunning, waiting }) =>
      !isSidecar && (isRunning || waiting?.reason === "ContainerCreating")
    );
    return { ...diagnosis, blocked: diagnosis.blocked && !hasActiveContainer };
  }
  const unscheduled = findCondition(parseConditions(status), "PodScheduled", "False");
  return unscheduled && createDiagnosis(unscheduled.reason ?? "Unschedulable", unscheduled.message, true);
}

function diagnoseFailedPod(status: JsonRecord, containers: Container[]): PodDiagnosis {
  // A sidecar is killed when the pod ends, so its exit code is an effect of the failure.
  const failed = containers.find(({ isSidecar, terminated }) => !isSidecar && isFailure(terminated));
  const reason = readString(status.reason) ?? readString(failed?.terminated?.reason) ?? "PodFailed";
  const details = [readString(status.message), failed?.terminated && describeExit(failed, failed.terminated)];
  return createDiagnosis(reason, details.filter(Boolean).join("; "), false);
}

/** Here `blocked` refers to `container` alone. */
function diagnoseContainer(container: Container): PodDiagnosis | undefined {
  const { label, waiting, terminated, lastTerminated } = container;
  if (isInBackOff(container)) return createDiagnosis(CRASH_LOOP, describeCrashLoop(container), true);
  const waitingReason = readString(waiting?.reason);
  if (waitingReason && !STARTUP_REASONS.has(waitingReason)) {
    // The kubelet alternates between two reasons for one pull error, and prefixes the message during back-off.
    const reason = waitingReason === "ErrImagePull" ? "ImagePullBackOff" : waitingReason;
    const detail = readString(waiting?.message)?.replace(
      /^Back-off pulling image "[^"]*": ErrImagePull: /,
      "",
    );
    return createDiagnosis(reason, `${label} cannot start${detail ? `: ${detail}` : ""}`, true);
  }
  if (isFailure(terminated)) {
    return createDiagnosis(
      readString(terminated.reason) ?? "Error",
      describeExit(container, terminated),
      false,
    );
  }
  if (!terminated && !container.isReady && isCrash(lastTerminated)) {
    // Between two back-off intervals: the reason and message stay the same until the container is ready.
    return createDiagnosis(CRASH_LOOP, describeExit(container, lastTerminated), false);
  }
  return undefined;
}

/** During back-off the kubelet reports the container either as waiting or as terminated. */
function isInBackOff({ waiting, terminated, lastTerminated, restartCount, isSidecar }: Container): boolean {
  if (waiting?.reason === CRASH_LOOP) return true;
  return !isSidecar && restartCount > 0 && isCrash(terminated) && isCrash(lastTerminated);
}

function isFailure(termination: JsonRecord | undefined): termination is JsonRecord {
  return Boolean(readNumber(termination?.exitCode)) || termination?.reason === "OOMKilled";
}

function isCrash(termination: JsonRecord | undefined): termination is JsonRecord {
  return isFailure(termination) && !LOST_CONTAINER_REASONS.has(readString(termination.reason) ?? "");
}

function describeCrashLoop(container: Container): string {
  const termination = container.terminated ?? container.lastTerminated;
  return termination ? describeExit(container, termination) : `${container.label} exits repeatedly`;
}

function describeExit({ label }: Container, termination: JsonRecord): string {
  const reason = readString(termination.reason);
  const message = readString(termination.message)?.trimEnd();
  return `${label} exited with code ${readNumber(termination.exitCode) ?? "unknown"}` +
    (reason ? ` (${reason})` : "") + (message ? `: ${message}` : "");
}

function createDiagnosis(reason: string, message: string | undefined, blocked: boolean): PodDiagnosis {
  return message ? { reason, message, blocked } : { reason, blocked };
}

function parseContainers(pod: KubeObject): Container[] {
  const status = readRecord(pod.status);
  const sidecarNames = new Set(
    readRecords(readRecord(pod.spec).initContainers)
      .filter(({ restartPolicy }) => restartPolicy === "Always")
      .map(({ name }) => name),
  );
  const parseContainer = (entry: JsonRecord, noun: string): Container => {
    const { running, waiting, terminated } = readRecord(entry.state);
    const lastTerminated = readRecord(entry.lastState).terminated;
    return {
      label: `${noun} "${readString(entry.name) ?? ""}"`,
      isSidecar: sidecarNames.has(entry.name),
      isReady: entry.ready === true,
      isRunning: isRecord(running),
      restartCount: readNumber(entry.restartCount) ?? 0,
      waiting: isRecord(waiting) ? waiting : undefined,
      terminated: isRecord(terminated) ? terminated : undefined,
      lastTerminated: isRecord(lastTerminated) ? lastTerminated : undefined,
    };
  };
  return [
    ...readRecords(status.initContainerStatuses).map((entry) => parseContainer(entry, "init container")),
    ...readRecords(status.containerStatuses).map((entry) => parseContainer(entry, "container")),
  ];
}
