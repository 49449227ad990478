export { Client } from "./client.js";
export type { Decision, No, Yes } from "./decision.js";
export {
  AlreadyClaimed,
  Declined,
  HandraiseError,
  Invalid,
  Paused,
  Refused,
  Revoked,
  Unavailable,
} from "./errors.js";
export type { Settings } from "./session.js";
export type { Ticket } from "./ticket.js";
export type { Args, Fields, Json, Option, Request, Status } from "./types.js";
