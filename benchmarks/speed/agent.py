"""An agent process for `blocked`: python -m benchmarks.speed.agent URL CALLS async|threads

It prints how many of its calls were approved.
"""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from handraise import AsyncClient, Client


def refund(client, order):
    return client.approve("refund", f"Refund order {order}?", args={"amount": 180}, timeout=7200)


async def awaited(url, calls):
    client = AsyncClient(url, "order-bot-token", quiet=True)
    return await asyncio.gather(*(refund(client, order) for order in range(calls)))


def in_threads(url, calls):
    client = Client(url, "order-bot-token", quiet=True)
    threading.stack_size(256 * 1024)
    with ThreadPoolExecutor(calls) as pool:
        return list(pool.map(refund, [client] * calls, range(calls)))


if __name__ == "__main__":
    url, calls, kind = sys.argv[1:]
    decisions = asyncio.run(awaited(url, int(calls))) if kind == "async" else in_threads(url, int(calls))
    print(sum(map(bool, decisions)))
