"""From a decision to the return of the blocked call, and the same through a bare Redis.

In each, the waiter is another process, and both sides read the machine's monotonic clock.
"""

import asyncio
import multiprocessing
import random
import time

import redis

from benchmarks.speed import service
from benchmarks.speed.wire import percentiles

SAMPLES = 300


def _sdk_waiter(url, pipe):
    from handraise import Client, Request

    client = Client(url, "order-bot-token", agent="order-bot")
    for _ in range(SAMPLES):
        ticket = client.submit(Request(**service.REQUEST))
        pipe.send(ticket.id)
        assert ticket.wait()
        pipe.send(time.monotonic())


def _bare_waiter(url, pipe):
    connection = redis.Redis.from_url(url)
    changes = connection.pubsub()
    changes.subscribe("bare")
    changes.get_message(timeout=5)
    for number in range(SAMPLES):
        pipe.send(f"bare:{number}")
        assert connection.get(changes.get_message(timeout=30)["data"])
        pipe.send(time.monotonic())


async def measure(world):
    """The three take turns, so that a noisy moment falls on each alike."""
    person, connection = service.connect(world, "mei"), world.redis.client()
    script = connection.register_script(
        "redis.call('SET', KEYS[1], 'approved') redis.call('PUBLISH', 'bare', KEYS[1])"
    )

    async def by_api(request_id):
        assert await service.decide(person, request_id)

    async def bare(key):
        script([key])

    context, lanes = multiprocessing.get_context("spawn"), {}
    for name, waiter, url, decide in (
        ("bare", _bare_waiter, world.redis.url, bare),
        ("http", _sdk_waiter, world.url, by_api),
        ("redis", _sdk_waiter, world.redis.url, by_api),
    ):
        ours, theirs = context.Pipe()
        context.Process(target=waiter, args=(url, theirs), daemon=True).start()
        lanes[name] = ours, decide, []
    for _ in range(SAMPLES):
        for pipe, decide, times in lanes.values():
            name = pipe.recv()
            await asyncio.sleep(random.uniform(0.02, 0.04))
            started = time.monotonic()
            await decide(name)
            times.append(pipe.recv() - started)
    return {name: percentiles(times) for name, (_, _, times) in lanes.items()}
