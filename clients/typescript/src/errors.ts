import type { Problem } from "./types.js";

export class HandraiseError extends Error {
  override name = this.constructor.name;
}

/** The service refused the call. `code` is one of those in docs/reference/api.md. */
export class Refused extends HandraiseError {
  readonly status: number;
  readonly code: string;

  constructor(readonly problem: Problem) {
    super(problem.detail);
    this.status = problem.status;
    this.code = problem.code;
  }
}

/** The request is wrong, and repeating it will not help. */
export class Invalid extends Refused {}

/** Someone has already taken the one right to act. */
export class AlreadyClaimed extends Refused {}

/** A person took the yes back before it was claimed. Nothing has run. */
export class Revoked extends Refused {}

/** The service did not answer in time. The request may be open: ask again with `key` to rejoin it. */
export class Unavailable extends HandraiseError {
  constructor(
    message: string,
    readonly key?: string,
  ) {
    super(key ? `${message} The request may be open: ask with the key "${key}" to rejoin it.` : message);
  }
}

export function invalid(detail: string, code = "invalid"): Invalid {
  return new Invalid({ type: `urn:handraise:${code}`, title: "Invalid", status: 422, code, detail });
}

export function refusal(problem: Problem): Refused {
  if (problem.code === "claimed") return new AlreadyClaimed(problem);
  if (problem.code === "revoked") return new Revoked(problem);
  return [400, 413, 422].includes(problem.status) ? new Invalid(problem) : new Refused(problem);
}
