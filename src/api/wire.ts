/** Every message between agent and hub. */
export * from "./wire-fields.ts";
export * from "./wire-capabilities.ts";
export * from "./wire-handshake.ts";
export * from "./wire-down.ts";
export * from "./wire-up.ts";
