// Withdraws a request when the only process that could act on its answer ends.
import { spawnSync } from "node:child_process";

export interface Waiting {
  withdraw(): Promise<void>;
  /** The same as plain arguments of `fetch`, once the request has an id. */
  asFetch(): [string, RequestInit] | undefined;
}

const SECONDS = 5;
const SIGNALS = ["SIGTERM", "SIGHUP", "SIGINT"] as const;
const SEND = "for (const call of JSON.parse(fs.readFileSync(0, 'utf8'))) fetch(...call).catch(() => {})";
const waiting = new Set<Waiting>();

/** Until the function that it returns is called. */
export function withdrawOnExit(request: Waiting): () => void {
  if (waiting.size === 0) listen("on");
  waiting.add(request);
  return () => {
    if (waiting.delete(request) && waiting.size === 0) listen("off");
  };
}

function listen(how: "on" | "off"): void {
  for (const signal of SIGNALS) process[how](signal, onSignal);
  process[how]("exit", onExit);
}

async function onSignal(signal: NodeJS.Signals): Promise<void> {
  // A program's own handler stays in charge. If that exits, `onExit` follows.
  if (process.listenerCount(signal) > 1) return;
  listen("off");
  const withdrawals = Promise.allSettled([...waiting].map((each) => each.withdraw()));
  waiting.clear();
  await Promise.race([withdrawals, new Promise((done) => setTimeout(done, 1000 * SECONDS))]);
  process.kill(process.pid, signal);
}

/** The event loop has stopped by now, so another process sends them. */
function onExit(): void {
  const calls = [...waiting].map((each) => each.asFetch()).filter(Boolean);
  spawnSync(process.execPath, ["-e", SEND], { input: JSON.stringify(calls), timeout: 1000 * SECONDS });
}
