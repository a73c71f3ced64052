/** The small values that messages in both directions share. */
import * as v from "valibot";

/** Raised only for a change that an older peer could misread. New fields do not raise it. */
export const PROTOCOL_VERSION = 1;
/** Where, below the hub's URL, agents open their WebSocket. */
export const LINK_PATH = "/link";

/** 32 bytes in base64url: a key, a nonce or a SHA-256 digest. */
export const bytes32 = v.pipe(v.string(), v.regex(/^[\w-]{43}$/, "must be 32 bytes in base64url"));
export const natural = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
export const word = v.pipe(v.string(), v.maxLength(253));

export const MAX_MESSAGE_LENGTH = 2048;
export const sentence = v.pipe(v.string(), v.maxLength(MAX_MESSAGE_LENGTH));

/** Who a hub or an agent is: an Ed25519 key that signs and an X25519 key to encrypt to. */
export const publicKeys = v.strictObject({ sign: bytes32, encrypt: bytes32 });
export type PublicKeys = v.InferOutput<typeof publicKeys>;

export const problem = v.object({ reason: word, message: sentence });
export type Problem = v.InferOutput<typeof problem>;

/**
 * A place in an agent's journal. Every start of an agent opens a new epoch with a random name, so a disk that
 * was rolled back or cloned never reuses a place. Sequences count from 1 in each epoch.
 */
export const journalPosition = v.object({
  epoch: v.pipe(v.string(), v.regex(/^[\w-]{8,32}$/)),
  sequence: natural,
});
export type JournalPosition = v.InferOutput<typeof journalPosition>;
