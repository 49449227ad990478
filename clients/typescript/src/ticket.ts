import { type Decision, decisionOf } from "./decision.js";
import { HandraiseError } from "./errors.js";
import { Answerer } from "./questions.js";
import type { Session } from "./session.js";
import type { Abortable, Args, OnQuestion, Status, View } from "./types.js";

const LONGEST_WAIT_SECONDS = 55;

/** An accepted request. `status` and `waitingFor` are as last seen. */
export class Ticket<A extends Args = Args> {
  readonly id: string;
  readonly url: string;
  readonly key: string | null;
  readonly #session: Session;
  readonly #answerer: Answerer | undefined;
  #view: View;

  constructor(session: Session, view: View, onQuestion?: OnQuestion) {
    ({ id: this.id, url: this.url, key: this.key } = view);
    this.#session = session;
    this.#answerer = onQuestion && new Answerer(session, onQuestion);
    this.#view = view;
  }

  get status(): Status {
    return this.#view.status;
  }

  get waitingFor(): string[] {
    return this.#view.waiting_for;
  }

  /** Until the request closes, through pauses and outages. Aborting leaves it open. */
  async wait({ signal }: Abortable = {}): Promise<Decision<A>> {
    while (!this.#view.decision) await this.#follow(Number.POSITIVE_INFINITY, signal);
    return (await this.#decision()) as Decision<A>;
  }

  /** Until it closes, or pauses with null. An outage ends this only once its time-out has passed. */
  async waitUntilPaused({ signal }: Abortable = {}): Promise<Decision<A> | null> {
    const started = performance.now();
    while (this.status === "pending") {
      const { timeout_at, created_at } = this.#view;
      // A span, not a time of day, so the two machines' clocks need not agree.
      const span = timeout_at ? Date.parse(timeout_at) - Date.parse(created_at) : Number.POSITIVE_INFINITY;
      await this.#follow(Math.max((started + span - performance.now()) / 1000, 1), signal);
    }
    return this.#decision();
  }

  /** The decision, or null while the request is open. */
  async poll({ signal }: Abortable = {}): Promise<Decision<A> | null> {
    do this.#view = await this.#session.call<View>(`/${this.id}`, { key: this.key, signal });
    while (await this.#answerer?.answerNext(this.#view));
    return this.#decision();
  }

  async cancel(reason?: string): Promise<void> {
    this.#view = await this.#session.call<View>(`/${this.id}/cancel`, { body: { reason } });
  }

  async #follow(patience: number, signal?: AbortSignal): Promise<void> {
    const hasAnswered = await this.#answerer?.answerNext(this.#view);
    const { waits } = this.#session;
    let wait = hasAnswered ? 0 : Math.min(LONGEST_WAIT_SECONDS, Math.ceil(patience));
    if (wait && waits.isUsable) {
      const started = performance.now();
      const view = await waits.watch(this.id, this.#view.version, patience, signal);
      if (view) {
        this.#view = view;
        return;
      }
      [wait, patience] = [0, Math.max(patience - (performance.now() - started) / 1000, 1)];
    }
    const path = `/${this.id}?wait=${wait}&after=${this.#view.version}`;
    this.#view = await this.#session.call<View>(path, { wait, patience, key: this.key, signal });
  }

  async #decision(): Promise<Decision<A> | null> {
    // Only a read by id carries the checkpoint and secret values.
    const { decision, has_checkpoint, checkpoint } = this.#view;
    if (decision && (decision.withheld_fields?.length || (has_checkpoint && checkpoint == null))) {
      this.#view = await this.#session.call<View>(`/${this.id}`, { key: this.key });
    }
    return this.#view.decision && decisionOf<A>(this.#session, this.#view, this.#view.decision);
  }
}

/** Nobody answered in time. The request can still be answered: `ticket.wait()` goes on waiting. */
export class Paused extends HandraiseError {
  constructor(readonly ticket: Ticket) {
    super(`Nobody answered in time. The request is paused, and can still be answered: ${ticket.url}`);
  }
}
