// How a request closed, and the one right to act on that.
import { randomUUID } from "node:crypto";
import { HandraiseError, invalid } from "./errors.js";
import { asDetail } from "./json.js";
import type { Session } from "./session.js";
import type { Args, Purpose, Status, View } from "./types.js";

type Closed = NonNullable<View["decision"]>;
type YesStatus = "approved" | "answered";

interface Common extends Pick<Closed, "by" | "via" | "at" | "feedback" | "correction" | "instructions"> {
  requestId: string;
  url: string;
  checkpoint: unknown;
  taskStopped: boolean;
  /** A few sentences for a log or a model, which tell a refusal from silence. */
  summary: string;
  /** Runs `act` at most once, in any process, and puts its result on the cards. */
  claim<T>(act: () => T | Promise<T>, purpose?: Purpose): Promise<T>;
}

export interface Yes<A extends Args = Args> extends Common {
  ok: true;
  status: YesStatus;
  /** After a person's edits. */
  args: A;
  edited: boolean;
  choice: string | null;
  values: Args | null;
  /** The proof of an approval, for the system that does the work. Null for a choice or a form. */
  receipt: string | null;
}

export interface No extends Common {
  ok: false;
  status: Exclude<Status, YesStatus | "pending" | "paused">;
  /** With `on_timeout: "default"`, the request's own default. */
  fallback: string | Args | null;
  /** Who took the yes back, if it was one. */
  revokedBy: string | null;
}

/** Any object is truthy, so only a yes has `args`: code that forgets to check `ok` does not compile. */
export type Decision<A extends Args = Args> = Yes<A> | No;

export function decisionOf<A extends Args>(session: Session, view: View, closed: Closed): Decision<A> {
  if (closed.withheld_fields?.length) {
    throw invalid("Its secret answers were erased after 10 minutes. Ask again.", "secret_erased");
  }
  const { status, by, via, at, feedback, correction, instructions, edited, choice } = closed;
  const values = closed.values as Args | null;
  const receipt = closed.receipt ?? null;
  const revokedBy = closed.revoked_by ?? null;
  const common: Common = {
    ...{ by, via, at, feedback, correction, instructions },
    requestId: view.id,
    url: view.url,
    checkpoint: view.checkpoint,
    taskStopped: closed.task_stopped ?? false,
    summary: summaryOf(closed),
    claim: (act, purpose = "act") => claim(session, view, act, purpose),
  };
  return status === "approved" || status === "answered"
    ? { ...common, ok: true, status, args: closed.args as A, edited, choice, values, receipt }
    : { ...common, ok: false, status: status as No["status"], fallback: choice ?? values, revokedBy };
}

function summaryOf({ status, by, via, feedback, task_stopped, revoked_by }: Closed): string {
  const verb = status === "returned" ? "sent back for a revised proposal" : status;
  let first = `This was ${verb}${by.length ? ` by ${by.join(", ")}` : via === "rule" ? " by a rule" : ""}.`;
  if (via === "timeout") first = "Nobody answered in time. This is neither a yes nor a refusal.";
  if (revoked_by) first = `${revoked_by} took the approval back. Do not do this.`;
  return [first, task_stopped && "The task is stopped.", feedback && `Feedback: ${feedback}`]
    .filter(Boolean)
    .join(" ");
}

async function claim<T>(session: Session, view: View, act: () => T | Promise<T>, purpose: Purpose) {
  // A new id for each claim: it makes this one's retries safe, and no other's.
  const body = {
    claim_id: randomUUID(),
    purpose,
    knows_revoked: view.decision?.revoked_by ? true : undefined,
  };
  await session.call(`/${view.id}/claim`, { body, key: view.key });
  // The action has happened by then. Throwing would tell the caller that it had not.
  const report = (ok: boolean, detail: string) =>
    session.call(`/${view.id}/result`, { body: { ok, detail, purpose } }).catch((error) => {
      process.emitWarning(`The result of request ${view.id} was not recorded: ${error.message}`);
    });
  let result: T;
  try {
    result = await act();
  } catch (error) {
    await report(false, withoutSecrets(String(error), view));
    throw error;
  }
  await report(true, "");
  return result;
}

function withoutSecrets(text: string, view: View): string {
  type Field = { writeOnly?: boolean; format?: string };
  const fields = (view.request.form as { properties?: Record<string, Field> } | undefined)?.properties ?? {};
  const secrets = Object.entries(view.decision?.values ?? {})
    .filter(
      ([name, value]) => (fields[name]?.writeOnly || fields[name]?.format === "password") && value !== "",
    )
    .map(([, value]) => String(value));
  return asDetail(secrets.reduce((each, secret) => each.replaceAll(secret, "••••"), text));
}

/** A gated function did not run. */
export class Declined extends HandraiseError {
  constructor(readonly decision: No) {
    super(decision.summary);
  }
}
