"""From a decision to the return of the blocked call, and the same through a bare Redis.

In each, the waiter is another process, and both sides read the machine's monotonic clock.
"""

import asyncio
import json
import random
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import service
from benchmarks.speed.wire import percentiles


def bare(world):
    script = world.redis.client().register_script(
        "redis.call('SET', KEYS[1], 'approved') redis.call('PUBLISH', 'bare', KEYS[1])"
    )

    async def decide(key):
        script([key])

    return world, [world.redis.url], decide


def through(world, url):
    person = service.connect(world, "mei")

    async def decide(request_id):
        assert await service.decide(person, request_id)

    return world, [url, json.dumps(service.REQUEST)], decide


async def measure(samples=300, **ways):
    """Each way is `bare` or `through`. They take turns, so that a noisy moment falls on each alike."""
    with ExitStack() as stack:
        lanes = {}
        for name, (world, arguments, decide) in ways.items():
            command = [world.python, "-P", Path(__file__).with_name("waiter.py"), *arguments]
            waiter = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(waiter.kill)
            lanes[name] = waiter.stdout, decide, []
        for _ in range(samples):
            for lines, decide, times in lanes.values():
                name = lines.readline().strip()
                await asyncio.sleep(random.uniform(0.02, 0.04))
                started = time.monotonic()
                await decide(name)
                times.append(float(lines.readline()) - started)
    return {name: percentiles(times) for name, (_, _, times) in lanes.items()}
