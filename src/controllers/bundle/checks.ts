/** `healthChecks`: health by the user's own CEL. */
import type { HealthCheck } from "../../api/bundle.ts";
import { messageOf } from "../../api/logger.ts";
import type { KubeObject } from "../../api/object.ts";
import type { CustomHealthCheck } from "../../apply/context.ts";
import { computeHealth, findStaleStatus } from "../../health/mod.ts";
import type { Budget } from "../../manifest/budget.ts";
import type { Expression } from "../../manifest/cel.ts";
import { LimitError, TemplateError } from "../../manifest/errors.ts";

/** Throws a `TemplateError` for an expression that does not compile. */
export async function compileHealthCheck(
  check: HealthCheck,
  index: number,
  budget: Budget,
): Promise<CustomHealthCheck["evaluate"]> {
  if (check.ready === undefined && check.failed === undefined) return computeHealth;
  const { compileExpression } = await import("../../manifest/cel.ts");
  const [ready, failed] = (["ready", "failed"] as const).map((field) => {
    try {
      return check[field] === undefined ? undefined : compileExpression(check[field], { budget });
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      throw new TemplateError(error.problem, { path: ["spec", "healthChecks", index, field] });
    }
  });
  return (self, context) => {
    const stale = findStaleStatus(self);
    if (stale) return stale;
    if (failed && evaluateExpression(failed, self, budget) === true) {
      return {
        state: "failed",
        reason: "CheckFailed",
        message: `spec.healthChecks[${index}].failed is true`,
      };
    }
    if (!ready) return computeHealth(self, context);
    const result = evaluateExpression(ready, self, budget);
    if (result === true) return { state: "healthy" };
    const message = `spec.healthChecks[${index}].ready ${result === false ? "is false" : result}`;
    return { state: "progressing", reason: "InProgress", message };
  };
}

/** The result, or why there is none: a field that is read may simply not be there yet. */
function evaluateExpression(expression: Expression, self: KubeObject, budget: Budget): boolean | string {
  try {
    const result = expression({ self }, budget);
    return typeof result === "boolean" ? result : "does not give true or false";
  } catch (error) {
    if (error instanceof LimitError) throw error;
    return `cannot be told: ${messageOf(error)}`;
  }
}
