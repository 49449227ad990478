// The twin of service.py: it refunds only what a person has approved.
import { createServer, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { Client, Refused } from "handraise-client";

const approvals = new Client({ token: process.env.PAYMENTS_TOKEN });
const refunds: object[] = [];

async function answer(request: IncomingMessage): Promise<[number, unknown]> {
  if (request.method === "GET") return [200, refunds];
  if (request.headers.authorization !== `Bearer ${process.env.PAYMENTS_API_KEY}`) return [401, {}];
  const { order, amount } = (await json(request)) as { order: string; amount: number };
  try {
    const yes = await approvals.redeem(request.headers["handraise-receipt"], "refund", { order, amount });
    refunds.push({ order, amount: String(amount), approved_by: yes.by });
    return [201, refunds.at(-1)];
  } catch (error) {
    if (error instanceof Refused) return [403, { detail: error.code }];
    throw error;
  }
}

createServer(async (request, response) => {
  const [status, body] = await answer(request).catch(() => [500, {}] as const);
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
}).listen(Number(process.env.PORT ?? 8000), "127.0.0.1");
