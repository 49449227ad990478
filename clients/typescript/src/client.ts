import { createHash, randomUUID } from "node:crypto";
import type { Decision } from "./decision.js";
import { Declined } from "./decision.js";
import { invalid, Revoked } from "./errors.js";
import { withdrawOnExit } from "./exit.js";
import { encode } from "./json.js";
import { Plan } from "./plan.js";
import { Session, type Settings } from "./session.js";
import { Paused, Ticket } from "./ticket.js";
import { currentTraceparent } from "./tracing.js";
import type {
  Abortable,
  Args,
  Fields,
  Option,
  PlanFields,
  PlanItem,
  PlanView,
  Redeemed,
  Request,
  View,
} from "./types.js";

const STOPPED_WAITING = "The agent stopped waiting.";

type GateFields<A extends Args> = Omit<Fields<A>, "args" | "signal">;

export class Client {
  readonly #session: Session;

  constructor(settings: Settings = {}) {
    this.#session = new Session(settings);
  }

  approve<A extends Args = Args>(action: string, title: string, fields: Fields<A> = {}) {
    return this.#decide<A>({ ...fields, action, title, kind: "approve" });
  }

  choose(action: string, title: string, options: (string | Option)[], fields: Fields = {}) {
    return this.#decide({ ...fields, action, title, options, kind: "choose" });
  }

  /** `form` is a flat JSON Schema. */
  ask(action: string, title: string, form: object, fields: Fields = {}) {
    return this.#decide({ ...fields, action, title, form, kind: "input" });
  }

  /** Tells people, and waits for nobody. */
  async notify(action: string, title: string, { signal, ...fields }: Fields = {}): Promise<void> {
    await this.submit({ ...fields, action, title, kind: "notify" }, { signal });
  }

  /** Resolves as soon as the request is accepted. */
  async submit<A extends Args = Args>(request: Request<A>, { signal }: Abortable = {}): Promise<Ticket<A>> {
    // With a key, a repeat after a lost reply rejoins the request instead of asking twice.
    const key = request.key ?? randomUUID();
    const screenshot = request.screenshot && Buffer.from(request.screenshot).toString("base64");
    const { on_question } = request;
    if (on_question && typeof on_question !== "function") {
      throw invalid("on_question must be a function that takes the question and returns the answer.");
    }
    const traceparent = request.traceparent ?? currentTraceparent();
    const call = {
      body: { ...request, key, screenshot, traceparent, on_question: on_question ? true : undefined },
      patience: request.timeout ?? undefined,
      key,
      signal,
    };
    return new Ticket<A>(this.#session, await this.#session.call<View>("", call), on_question);
  }

  /** That request's ticket, in any process. */
  async ticket<A extends Args = Args>(id: string, { signal }: Abortable = {}): Promise<Ticket<A>> {
    return new Ticket<A>(
      this.#session,
      await this.#session.call<View>(`/${encodeURIComponent(id)}`, { signal }),
    );
  }

  /** Proposes several actions, which people see as one. Resolves as soon as all of them are accepted. */
  async plan<A extends Args = Args>(
    title: string,
    items: PlanItem<A>[],
    { signal, ...fields }: PlanFields = {},
  ): Promise<Plan<A>> {
    const key = fields.key ?? randomUUID();
    const traceparent = currentTraceparent();
    const body = { ...fields, title, items: items.map((item) => ({ traceparent, ...item })), key };
    return new Plan<A>(this.#session, await this.#session.call<PlanView>("/v1/plans", { body, key, signal }));
  }

  /** That plan, in any process. */
  async findPlan<A extends Args = Args>(id: string, { signal }: Abortable = {}): Promise<Plan<A>> {
    const view = await this.#session.call<PlanView>(`/v1/plans/${encodeURIComponent(id)}`, { signal });
    return new Plan<A>(this.#session, view);
  }

  /** A function that runs only with a yes, with the person's edits, and once. Otherwise it throws `Declined`. */
  gate<A extends Args, T>(
    action: string,
    title: string | ((args: A) => string),
    act: (args: A, yes: { receipt: string }) => T | Promise<T>,
    fields: GateFields<A> | ((args: A) => GateFields<A>) = {},
  ): (args: A, options?: Abortable) => Promise<T> {
    return async (args, { signal } = {}) => {
      const given = typeof fields === "function" ? fields(args) : fields;
      const text = typeof title === "function" ? title(args) : title;
      const decision = await this.approve(action, text, { ...given, args, signal });
      if (!decision.ok) throw new Declined(decision);
      signal?.throwIfAborted();
      // The service's copy, which is what was shown, whatever has happened to the caller's object since.
      return decision
        .claim(() => act(decision.args, { receipt: decision.receipt ?? "" }))
        .catch(async (error) => {
          // `act` may itself have met a revocation, of another request.
          const now = error instanceof Revoked && (await (await this.ticket(decision.requestId)).wait());
          throw now && !now.ok ? new Declined(now) : error;
        });
    };
  }

  /**
   * Uses a yes up, as the system that does the work: the client must have a service's token.
   * Throws `Refused` unless the receipt is for exactly this. `key` names this piece of work, so that a
   * later process can repeat the call; never take it from the agent.
   */
  redeem(
    receipt: string | string[] | null | undefined,
    action: string,
    args: Args,
    { key = randomUUID(), signal }: Abortable & { key?: string } = {},
  ): Promise<Redeemed> {
    const once = createHash("sha256").update(key).digest("hex"); // A header holds only ASCII.
    const body = { receipt: String(receipt ?? ""), action, args };
    return this.#session.call<Redeemed>("/v1/receipts/redeem", { body, once, signal });
  }

  async #decide<A extends Args>({ signal, ...request }: Request<A> & Abortable): Promise<Decision<A>> {
    const submitted = this.submit(request, { signal });
    // With neither, nothing could rejoin this request, so nobody should be left to answer it.
    const isAlone = request.key == null && request.checkpoint == null;
    let ticket: Ticket<A> | undefined;
    let isEnding = false;
    const withdraw = async () => (await submitted).cancel(STOPPED_WAITING);
    const forget = !isAlone
      ? () => {}
      : withdrawOnExit({
          withdraw: () => {
            isEnding = true;
            return withdraw();
          },
          asFetch: () =>
            ticket && this.#session.asFetch(`/${ticket.id}/cancel`, encode({ reason: STOPPED_WAITING })),
        });
    try {
      ticket = await submitted;
      const decision = await ticket.waitUntilPaused({ signal });
      if (isEnding) await new Promise(() => {}); // The program must not go on with an answer as it dies.
      if (decision === null) throw new Paused(ticket);
      return decision;
    } catch (error) {
      if (signal?.aborted && isAlone) await withdraw().catch(() => {});
      throw error;
    } finally {
      forget();
    }
  }
}
