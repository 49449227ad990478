export { Client } from "./client.js";
export type { Decision, No, Yes } from "./decision.js";
export { Declined } from "./decision.js";
export {
  AlreadyClaimed,
  HandraiseError,
  Invalid,
  Refused,
  Revoked,
  Unavailable,
} from "./errors.js";
export type { Plan } from "./plan.js";
export type { Settings } from "./session.js";
export type { Ticket } from "./ticket.js";
export { Paused } from "./ticket.js";
export type { Args, Fields, Json, Option, PlanFields, PlanItem, Redeemed, Request, Status } from "./types.js";
