// One call and its reply, through outages.
import { setTimeout as sleep } from "node:timers/promises";
import { enrolled } from "./enrolled.js";
import { invalid, refusal, Unavailable } from "./errors.js";
import { decode, encode } from "./json.js";
import type { Abortable } from "./types.js";
import { retryDelay, SharedWait } from "./waits.js";

export interface Settings {
  /** Default: HANDRAISE_URL, else the service of an enrolled token, else http://127.0.0.1:8420. */
  url?: string;
  /** The agent's token. Default: HANDRAISE_TOKEN, else the one that `handraise enroll` saved. */
  token?: string;
  /** Seconds of outage that a call without a `timeout` retries through. Default: 60. */
  patience?: number;
  /** For a proxy, or a private certificate authority. */
  fetch?: typeof fetch;
}

interface Call extends Abortable {
  body?: object;
  /** Seconds of outage to retry through. */
  patience?: number;
  /** Seconds for which the service may hold the call. */
  wait?: number;
  key?: string | null;
  /** The Idempotency-Key, for a call that has nothing else to make a repeat safe. */
  once?: string;
}

const FIRST_ATTEMPT_SECONDS = 10;
const CALLS_AT_ONCE = 32;

export class Session {
  readonly patience: number;
  readonly waits = new SharedWait((path, body, signal) => {
    const [url, options] = this.asFetch(`/v1${path}`, body);
    return this.#fetch(url, { ...options, signal });
  });
  readonly #url: string;
  readonly #token: string;
  readonly #fetch: typeof fetch;
  readonly #queued: (() => void)[] = [];
  #inFlight = 0;
  #hasAnswered = false;

  constructor(settings: Settings) {
    const url = settings.url ?? (process.env.HANDRAISE_URL || undefined);
    const token = settings.token ?? (process.env.HANDRAISE_TOKEN || undefined);
    const saved = token === undefined ? enrolled(url) : undefined;
    this.#url = (saved?.url ?? url ?? "http://127.0.0.1:8420").replace(/\/+$/, "");
    this.#token = (saved?.token ?? token ?? "").trim();
    this.#fetch = settings.fetch ?? fetch;
    this.patience = settings.patience ?? 60;
    if (!/^https?:\/\/[^@]+$/.test(this.#url) || !URL.canParse(this.#url)) {
      throw invalid("The URL must read like http://127.0.0.1:8420. This client speaks only HTTP.");
    }
    if (!/^[!-~]+$/.test(this.#token)) {
      throw invalid("Give the agent's token, set HANDRAISE_TOKEN, or run `handraise enroll`.");
    }
    if (!(this.patience > 0)) throw invalid("patience must be a positive number of seconds.");
  }

  /** Each call is safe to repeat, by its key or its claim's id. */
  async call<T>(path: string, call: Call = {}): Promise<T> {
    const body = call.body && encode(call.body);
    let giveUpAt: number | undefined;
    for (let failures = 0; ; failures++) {
      call.signal?.throwIfAborted();
      const leave = call.wait ? undefined : await this.#turn();
      const started = performance.now();
      const reply = await this.#attempt(path, body, call, FIRST_ATTEMPT_SECONDS * (failures + 1)).finally(
        leave,
      );
      if (reply.text !== undefined) {
        if (reply.ok) return decode<T>(reply.text);
        throw refusal(JSON.parse(reply.text));
      }
      // A long poll that was held until the outage began has used up no patience.
      giveUpAt ??= (call.wait ? performance.now() : started) + 1000 * (call.patience ?? this.patience);
      const left = giveUpAt - performance.now();
      if (left <= 0) {
        throw new Unavailable(
          `Handraise at ${this.#url} did not answer (${reply.cause}).`,
          call.key ?? undefined,
        );
      }
      const pause = Math.min(left, retryDelay(failures));
      await sleep(pause, undefined, { signal: call.signal }).catch(() => call.signal?.throwIfAborted());
    }
  }

  /** A burst of calls would otherwise open a connection each. */
  async #turn(): Promise<() => void> {
    if (this.#inFlight < CALLS_AT_ONCE) this.#inFlight++;
    else await new Promise<void>((resolve) => this.#queued.push(resolve));
    return () => (this.#queued.shift() ?? (() => this.#inFlight--))();
  }

  /** `path` is below /v1/requests, unless it starts with /v1/ itself. */
  asFetch(path: string, body: string | undefined, once?: string): [string, RequestInit] {
    const headers = {
      Authorization: `Bearer ${this.#token}`,
      "Content-Type": "application/json",
      ...(once && { "Idempotency-Key": once }),
    };
    const base = path.startsWith("/v1/") ? "" : "/v1/requests";
    const method = body === undefined ? "GET" : "POST";
    return [`${this.#url}${base}${path}`, { method, headers, body, redirect: "manual" }];
  }

  async #attempt(path: string, body: string | undefined, call: Call, seconds: number) {
    const limit = Math.min(seconds, Math.max(call.patience ?? this.patience, 1)) + (call.wait ?? 0);
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    const timer = setTimeout(abort, 1000 * limit);
    // A write is seen through, so that its caller learns what there is to withdraw or report.
    if (body === undefined) call.signal?.addEventListener("abort", abort);
    try {
      const [url, options] = this.asFetch(path, body, call.once);
      const response = await this.#fetch(url, { ...options, signal: attempt.signal });
      const text = await response.text();
      const expected = response.ok ? "application/json" : "application/problem+json";
      if (response.status < 500 && response.headers.get("content-type")?.startsWith(expected)) {
        this.#hasAnswered = true;
        return { ok: response.ok, text };
      }
      // While the service restarts, some proxies answer 404 or show a maintenance page.
      const { status } = response;
      const isAway = this.#hasAnswered && (status < 400 || status === 404);
      if (isAway || status >= 500 || [408, 429].includes(status)) return { cause: `HTTP ${status}` };
      if (status === 413) {
        const detail = "A proxy before Handraise refused this as too large. Send less, or raise its limit.";
        return { ok: false, text: JSON.stringify({ status, code: "too_large", detail }) };
      }
      const detail = `The answer (HTTP ${status}) is not Handraise's. Check HANDRAISE_URL and any proxy.`;
      return { ok: false, text: JSON.stringify({ status: 421, code: "not_handraise", detail }) };
    } catch (error) {
      call.signal?.throwIfAborted();
      return { cause: String((error as Error).cause ?? error) };
    } finally {
      clearTimeout(timer);
      call.signal?.removeEventListener("abort", abort);
    }
  }
}
