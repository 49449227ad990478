// The agent's place in its own trace. OpenTelemetry registers itself globally, so it need not be imported.

interface Registered {
  context?: { active(): unknown };
  propagation?: { inject(context: unknown, carrier: object, setter: object): void };
}

export function currentTraceparent(): string | undefined {
  const api = (globalThis as Record<symbol, Registered | undefined>)[Symbol.for("opentelemetry.js.api.1")];
  const carrier = new Map<string, string>();
  const set = (_: object, name: string, value: string) => carrier.set(name, value);
  if (api?.context) api.propagation?.inject(api.context.active(), carrier, { set });
  return carrier.get("traceparent") ?? (process.env.TRACEPARENT || undefined);
}
