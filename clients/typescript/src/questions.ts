// People's questions about a request that is being waited for, and the agent's answers.
import { asDetail } from "./json.js";
import type { Session } from "./session.js";
import type { OnQuestion, View } from "./types.js";

export class Answerer {
  readonly #session: Session;
  readonly #handler: OnQuestion;
  #heard = 0;

  constructor(session: Session, handler: OnQuestion) {
    this.#session = session;
    this.#handler = handler;
  }

  /** False if no question waits. */
  async answerNext({ id, key, decision, comments = [] }: View): Promise<boolean> {
    const answered = new Set(comments.map((each) => each.answers));
    const asked = comments.slice(this.#heard).find((each) => !each.from_agent && !answered.has(each.id));
    if (!asked || decision) return false;
    this.#heard = asked.id;
    let text: string;
    try {
      text = String((await this.#handler({ text: asked.text, by: asked.by, requestId: id })) ?? "").trim();
    } catch (error) {
      // The request still stands, and the error's own text may hold anything.
      process.emitWarning(`on_question failed for request ${id}: ${error}`);
      text = "(The agent could not answer this.)";
    }
    if (text) {
      const body = { text: asDetail(text), answers: asked.id };
      await this.#session.call(`/${id}/comments`, { body, key }).catch((error) => {
        process.emitWarning(`An answer on request ${id} was not posted: ${error.message}`);
      });
    }
    return true;
  }
}
