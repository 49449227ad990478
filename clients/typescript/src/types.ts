// schema.ts is made from the service's OpenAPI document, by `make typescript`.
import type { components } from "./schema.js";

type Schemas = components["schemas"];

export type Json = string | number | boolean | null | Json[] | { [name: string]: Json };
export type Args = { [name: string]: Json };
export type View = Schemas["RequestView"];
export type Status = View["status"];
export type Problem = Schemas["Problem"];
export type Option = Schemas["Option"];
export type PlanView = Schemas["PlanView"];
export type Redeemed = Schemas["Redeemed"];
export type Purpose = NonNullable<Schemas["TakeClaim"]["purpose"]>;

type Said = string | null | undefined;
/** Answers what a person wrote, while the request is waited for. Without an answer it says nothing. */
export type OnQuestion = (question: { text: string; by: string; requestId: string }) => Said | Promise<Said>;

type Open = "args" | "before" | "context" | "signals";

/** One question. Its fields are those of the HTTP API. */
export type Request<A extends Args = Args> = Omit<
  Schemas["Request"],
  Open | "screenshot" | "on_question" | "plan"
> & {
  args?: A;
  before?: Partial<A>;
  context?: Args;
  signals?: Args;
  /** The image file's bytes. */
  screenshot?: Uint8Array;
  on_question?: OnQuestion;
};

export interface Abortable {
  signal?: AbortSignal;
}

export type Fields<A extends Args = Args> = Omit<Request<A>, "action" | "title" | "kind"> & Abortable;

export type PlanItem<A extends Args = Args> = Omit<
  Request<A>,
  "kind" | "screenshot" | "on_question" | "checkpoint"
>;
export type PlanFields = Omit<Schemas["Proposal"], "title" | "items"> & Abortable;
