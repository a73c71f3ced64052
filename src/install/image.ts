/** What the container image and the manifests agree on. */
import { VERSION } from "../version.ts";

/** A local name, so that a node that lacks the image never pulls a stranger's. */
export const DEFAULT_IMAGE = `localhost/farspoke:${VERSION}`;
export const IMAGE_USER = 65532;
export const IMAGE_STATE_DIR = "/var/lib/farspoke";
