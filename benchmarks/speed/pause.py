"""The longest that the API leaves a probe unanswered. The prober is a process of its own."""

import asyncio
import json
import sys
import time

from benchmarks.speed import service
from benchmarks.speed.wire import Connection, percentiles

PAIRS_PER_SECOND, CLIENTS = 200, 8


async def _probe(port, seconds):
    connection, times, end = Connection(port, "Accept: */*"), [], time.monotonic() + seconds
    while (started := time.monotonic()) < end:
        assert (await connection.call("GET", "/healthz"))[0] == 200
        times.append(time.monotonic() - started)
        await asyncio.sleep(0.005)
    return percentiles(times) | {"max": round(1000 * max(times))}


async def measure(world, seconds):
    """While requests are created and decided at a steady rate."""
    command = [sys.executable, "-m", __name__, str(world.port), str(seconds)]
    prober = await asyncio.create_subprocess_exec(*command, cwd=service.ROOT, stdout=asyncio.subprocess.PIPE)
    results = []

    async def lane():
        once = service.client(world, agent="other-bot")
        while prober.returncode is None:
            results.append((await asyncio.gather(once(), asyncio.sleep(CLIENTS / PAIRS_PER_SECOND)))[0])

    (printed, _), *_ = await asyncio.gather(prober.communicate(), *(lane() for _ in range(CLIENTS)))
    pairs = {"per_second": round(sum(results) / seconds), "failed": results.count(False)}
    return json.loads(printed) | {"seconds": seconds} | pairs


if __name__ == "__main__":
    print(json.dumps(asyncio.run(_probe(int(sys.argv[1]), float(sys.argv[2])))))
