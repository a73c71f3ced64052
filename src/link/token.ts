/** Join tokens: `fsjoin1.URL.KEYS.SECRET.CA.CHECK`, one word that is safe in a shell, a URL or YAML. */
import { Buffer } from "node:buffer";
import { X509Certificate } from "node:crypto";
import * as v from "valibot";
import { publicKeys, word } from "../api/wire.ts";
import { sha256 } from "./digest.ts";
import { LinkError } from "./error.ts";
import { random32 } from "./keys.ts";

const PREFIX = "fsjoin1";

export const joinToken = v.strictObject({
  url: v.string(),
  /** The hub's whole public keys, so that an agent can write to a hub that it has never met. */
  hub: publicKeys,
  secret: word,
  /** The PEM certificate of the hub's own CA, when it has one. */
  ca: v.optional(v.string()),
});
export type JoinToken = v.InferOutput<typeof joinToken>;

export const newTokenSecret: () => string = random32;

const encode = (data: string | Uint8Array): string => Buffer.from(data).toString("base64url");
const decode = (text: string): Buffer => Buffer.from(text, "base64url");
const checksum = (fields: string[]): string => sha256(fields.join(".")).slice(0, 8);

export function encodeJoinToken({ url, hub, secret, ca }: JoinToken): string {
  const certificate = ca === undefined ? "" : encode(new X509Certificate(ca).raw);
  const fields = [PREFIX, encode(url), hub.sign + hub.encrypt, encode(secret), certificate];
  return [...fields, checksum(fields)].join(".");
}

/** Line breaks and spaces, as a mail program or a file adds them, are dropped. */
export function decodeJoinToken(text: string): JoinToken {
  const fields = text.replace(/\s/g, "").split(".");
  const [prefix = "", url = "", keys = "", secret = "", certificate = ""] = fields;
  if (prefix !== PREFIX) {
    throw invalid(
      /^fsjoin\d+$/.test(prefix)
        ? "a newer Farspoke made it; upgrade this one"
        : `it does not start with "${PREFIX}."; make one with "farspoke token create", without --role`,
    );
  }
  if (fields.length !== 6 || fields[5] !== checksum(fields.slice(0, 5))) {
    throw invalid("it is cut short or mistyped; copy it again, whole");
  }
  try {
    return v.parse(joinToken, {
      url: decode(url).toString(),
      hub: { sign: keys.slice(0, 43), encrypt: keys.slice(43) },
      secret: decode(secret).toString(),
      ca: certificate ? new X509Certificate(decode(certificate)).toString() : undefined,
    });
  } catch {
    throw invalid("its keys or its certificate are not valid");
  }
}

function invalid(problem: string): LinkError {
  return new LinkError("InvalidToken", `Cannot read the join token: ${problem}`);
}
