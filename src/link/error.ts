/** Why a link could not be made or a file could not be read. `reason` is one word, as in a condition. */
export class LinkError extends Error {
  override readonly name = "LinkError";
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}
