export const EXIT = { ok: 0, negative: 1, failure: 2 } as const;

/** A failure with advice: `message` says what went wrong and `hint` what to do next. */
export class CliError extends Error {
  readonly hint: string;
  readonly exitCode: number;

  constructor(message: string, hint: string, options: { exitCode?: number; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.hint = hint;
    this.exitCode = options.exitCode ?? EXIT.failure;
  }
}

const SYSTEM_HINTS: Record<string, string> = {
  ENOENT: "Check the path.",
  ENOTDIR: "Check the path.",
  EISDIR: "Name a file, not a directory.",
  EEXIST: "Move that file away, or choose another path.",
  EACCES: "Check the permissions, or run as a user who has them.",
  EROFS: "Choose a path that can be written.",
  ENOSPC: "Free some disk space and try again.",
  EADDRINUSE: "Stop what listens there, or choose another address with --listen.",
  ECONNREFUSED: "Check the address, and that the server runs.",
  ENOTFOUND: "Check the host name.",
};

/** What to do about any error, if that is known. */
export function hintFor(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  if ("hint" in error && typeof error.hint === "string") return error.hint;
  if ("source" in error) return "Mend the input and run the command again.";
  return ("code" in error ? SYSTEM_HINTS[String(error.code)] : undefined) ?? hintFor(error.cause);
}
