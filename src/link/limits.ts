/** The bounds of a link. A peer that passes one loses its session. */

/** The `maxPayload` of both ends' WebSockets. A longer message travels as several frames. */
export const MAX_FRAME_BYTES = 64 * 1024;
export const MAX_MESSAGE_BYTES = 8 * 1024 * 1024;
/** Received and not yet handled, or sent and not yet taken by the peer. */
export const MAX_BACKLOG_BYTES = 32 * 1024 * 1024;
export const FRAMES_PER_SECOND = 1000;
export const FRAME_BURST = 10_000;
export const HANDSHAKE_TIMEOUT_MS = 30_000;
export const DEFAULT_HEARTBEAT_MS = 30_000;
export const MAX_SYNC_FILE_BYTES = 256 * 1024 * 1024;
