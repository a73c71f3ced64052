export { backup, restore } from "./backup.ts";
export type { BackupSummary, Hub, HubOptions, StateOptions } from "./options.ts";
export { startHub } from "./start.ts";
