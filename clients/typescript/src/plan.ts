import { type Decision, decisionOf } from "./decision.js";
import type { Session } from "./session.js";
import { Ticket } from "./ticket.js";
import type { Abortable, Args, PlanView } from "./types.js";

/** An accepted plan. Later requests in `task` join its items. */
export class Plan<A extends Args = Args> {
  readonly id: string;
  readonly url: string;
  readonly task: string;
  readonly requestIds: string[];
  readonly #session: Session;
  #view: PlanView;

  constructor(session: Session, view: PlanView) {
    ({ id: this.id, url: this.url, task: this.task } = view);
    this.requestIds = view.items.map((item) => item.id);
    this.#session = session;
    this.#view = view;
  }

  /** The decisions in the items' order, once all have closed. Aborting leaves them open. */
  async wait({ signal }: Abortable = {}): Promise<Decision<A>[]> {
    for (;;) {
      // People decide in order, so the last is likely to close last.
      const last = this.#view.items.filter((item) => !item.decision).at(-1);
      if (!last) return this.#decisions();
      await new Ticket(this.#session, last).wait({ signal });
      await this.poll({ signal });
    }
  }

  /** The decisions, or null while any item is open. */
  async poll({ signal }: Abortable = {}): Promise<Decision<A>[] | null> {
    this.#view = await this.#session.call<PlanView>(`/v1/plans/${this.id}`, { signal });
    return this.#view.items.every((item) => item.decision) ? this.#decisions() : null;
  }

  /** Withdraws the items that are still open. */
  async cancel(reason?: string): Promise<void> {
    this.#view = await this.#session.call<PlanView>(`/v1/plans/${this.id}/cancel`, { body: { reason } });
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Decision<A>> {
    yield* await this.wait();
  }

  #decisions(): Decision<A>[] {
    return this.#view.items.flatMap((item) =>
      item.decision ? [decisionOf<A>(this.#session, item, item.decision)] : [],
    );
  }
}
