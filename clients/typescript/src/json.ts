// JSON that means the same on both sides: what a person is shown is what the agent has, and the reverse.
import { invalid } from "./errors.js";

export function encode(body: object): string {
  return JSON.stringify(body, function (this: Record<string, unknown>, name: string) {
    // Not the replacer's own argument, which has been through toJSON.
    const value = this[name];
    if (isJson(value) || (value === undefined && !Array.isArray(this))) return value;
    throw invalid(`"${name}" is not JSON. Give a finite number, text, a list or a plain object.`);
  });
}

function isJson(value: unknown): boolean {
  if (typeof value !== "object") {
    return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  }
  return value === null || [Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(value));
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** The service keeps 100 digits of a number. One that JavaScript would round is refused. */
export function decode<T>(text: string): T {
  for (const [token] of text.matchAll(STRING_OR_NUMBER)) {
    if (!token.startsWith('"') && digits(token) !== digits(String(Number(token)))) {
      throw invalid(`JavaScript would round the number ${token}. Ask for it as text.`, "inexact");
    }
  }
  return JSON.parse(text);
}

function digits(number: string): string {
  return number.replace(/[eE].*|[-.]/g, "").replace(/^0+|0+$/g, "");
}

/** Cut to the service's limit. Through UTF-8, since it refuses the half of a character that cutting may leave. */
export function asDetail(text: string): string {
  return Buffer.from(text.slice(0, 4000)).toString();
}
