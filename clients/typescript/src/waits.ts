// One connection that serves all of a client's blocked calls.
import { setTimeout as sleep } from "node:timers/promises";
import { decode } from "./json.js";
import type { View } from "./types.js";

const PER_CALL = 5000;
const ANSWER_MS = 5000;
const SILENCE_MS = 40_000; // the service sends a line every 15 s
const UNUSABLE_MS = 600_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

type Send = (path: string, body: string | undefined, signal: AbortSignal) => Promise<Response>;
type Waiter = { version: number; wake: (view?: View) => void };
type Line = { wait?: string; added?: number; id?: string; status?: number; body?: View };

export class SharedWait {
  readonly #send: Send;
  readonly #waiters = new Map<string, Set<Waiter>>();
  #unsent = new Set<string>();
  #connection: AbortController | undefined;
  #name: string | undefined;
  #adding: NodeJS.Timeout | undefined;
  #isRunning = false;
  #unusableUntil = 0;

  constructor(send: Send) {
    this.#send = send;
  }

  /** False behind a proxy that holds an answer back until it is whole. Each wait is then a long poll. */
  get isUsable(): boolean {
    return performance.now() >= this.#unusableUntil;
  }

  /** The next version of a request. Nothing, after `seconds` or where a read of it must say what is wrong. */
  watch(id: string, version: number, seconds: number, signal?: AbortSignal): Promise<View | undefined> {
    signal?.throwIfAborted();
    return new Promise((resolve) => {
      const giveUp = () => waiter.wake();
      const timer = setTimeout(giveUp, Math.min(1000 * seconds, LONGEST_TIMER_MS));
      const waiter: Waiter = {
        version,
        wake: (view) => {
          clearTimeout(timer);
          signal?.removeEventListener("abort", giveUp);
          const others = this.#waiters.get(id);
          if (others?.delete(waiter) && !others.size) this.#waiters.delete(id);
          // An idle connection would keep the process alive.
          if (!this.#waiters.size) setImmediate(() => this.#waiters.size || this.#connection?.abort());
          resolve(view && view.version > version ? view : undefined);
        },
      };
      signal?.addEventListener("abort", giveUp);
      this.#waiters.set(id, (this.#waiters.get(id) ?? new Set()).add(waiter));
      this.#unsent.add(id);
      if (this.#isRunning) this.#add();
      else void this.#keepOpen();
    });
  }

  async #keepOpen(): Promise<void> {
    this.#isRunning = true;
    for (let failures = 0, unexplained = 0; this.#waiters.size; ) {
      const started = performance.now();
      const hasOpened = await this.#listen();
      if (!this.#waiters.size) break;
      unexplained = hasOpened ? 0 : unexplained + Number(await this.#doReadsWork());
      if (unexplained >= 2) {
        this.#unusableUntil = performance.now() + UNUSABLE_MS;
        this.#wakeAll();
      }
      failures = hasOpened && performance.now() > started + ANSWER_MS ? 0 : failures + 1;
      if (failures && this.#waiters.size) await sleep(retryDelay(failures - 1));
    }
    this.#isRunning = false;
  }

  /** Until the connection ends. True if it had opened. */
  async #listen(): Promise<boolean> {
    const connection = new AbortController();
    let silence = setTimeout(() => connection.abort(), ANSWER_MS);
    this.#connection = connection;
    // A service without room takes only the first lot, so each must get its turn.
    const ids = [...this.#waiters.keys()];
    this.#unsent = new Set([...ids.splice(Math.floor(Math.random() * ids.length)), ...ids]);
    try {
      const response = await this.#send("/waits", this.#takeUnsent(), connection.signal);
      if (!response.body || !response.headers.get("content-type")?.startsWith("application/x-ndjson"))
        return false;
      let begun = "";
      for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
        clearTimeout(silence);
        silence = setTimeout(() => connection.abort(), SILENCE_MS);
        const lines = text.split("\n");
        lines[0] = begun + lines[0];
        begun = lines.pop() ?? "";
        for (const line of lines) this.#take(line);
      }
    } catch {
      // Whatever ended it, another is opened, or a read finds out why none can be.
    } finally {
      clearTimeout(silence);
      clearTimeout(this.#adding);
      connection.abort();
    }
    const hasOpened = this.#name !== undefined;
    this.#name = this.#adding = undefined;
    return hasOpened;
  }

  #take(line: string): void {
    const { wait, added, id, status }: Line = JSON.parse(line);
    if (id !== undefined) {
      let view: View | undefined;
      try {
        view = status === 200 ? decode<Line>(line).body : undefined;
      } catch {
        // The read that follows throws the same, to this request's caller alone.
      }
      for (const waiter of [...(this.#waiters.get(id) ?? [])]) waiter.wake(view);
    } else if (wait || added !== undefined) {
      this.#name ??= wait;
      clearTimeout(this.#adding);
      this.#adding = undefined;
      this.#add();
    }
  }

  #add(): void {
    const connection = this.#connection;
    if (!connection || !this.#name || this.#adding || !this.#unsent.size) return;
    // Between two services an addition travels as a hint, which can be missed.
    this.#adding = setTimeout(() => connection.abort(), 3 * ANSWER_MS);
    this.#send(`/waits/${this.#name}`, this.#takeUnsent(), connection.signal)
      .then((response) => (response.ok ? response.text() : Promise.reject()))
      .catch(() => connection.abort());
  }

  #takeUnsent(): string {
    const after: Record<string, number> = {};
    for (const id of [...this.#unsent].slice(0, PER_CALL)) {
      this.#unsent.delete(id);
      for (const { version } of this.#waiters.get(id) ?? [])
        after[id] = Math.min(version, after[id] ?? version);
    }
    return JSON.stringify({ after });
  }

  async #doReadsWork(): Promise<boolean> {
    const [id] = this.#waiters.keys();
    try {
      const response = await this.#send(`/requests/${id}`, undefined, AbortSignal.timeout(ANSWER_MS));
      await response.text();
      const type = response.headers.get("content-type") ?? "";
      if (response.status < 500 && type.startsWith("application/problem+json")) this.#wakeAll();
      return response.ok && type.startsWith("application/json");
    } catch {
      return false;
    }
  }

  #wakeAll(): void {
    for (const waiter of [...this.#waiters.values()].flatMap((each) => [...each])) waiter.wake();
  }
}

/** Milliseconds until the next attempt. Jittered, so that the agents of one outage do not return at once. */
export function retryDelay(failures: number): number {
  return 50 * 2 ** Math.min(failures, 5) * (1 + Math.random());
}
