"""Many blocked calls of the real SDK, with `ulimit -n 1024` for the service and for each agent process."""

import asyncio
import random
import resource
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

import psutil

from benchmarks.speed import pause, service, wake
from handraise.store.redis import keys

FILES = 1024
LONG_POLLS = 1500
# Longer than the service takes to look at every wait again.
IDLE_SECONDS = 55


def _limit_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (FILES, FILES))


def _start_agent(stack, world, number, calls):
    kind = "threads" if number % 10 == 1 else "async"
    command = [sys.executable, "-m", "benchmarks.speed.agent", world.url, str(calls), kind]
    agent = psutil.Popen(command, cwd=service.ROOT, stdout=subprocess.PIPE, preexec_fn=_limit_files)
    stack.enter_context(agent)
    stack.callback(lambda: agent.poll() is None and agent.kill())
    return agent


async def _idle(world, agents, calls, empty):
    def cpu():
        return service.usage(world)[1], sum(sum(each.cpu_times()[:2]) for each in agents)

    before, started = cpu(), time.monotonic()
    await asyncio.sleep(IDLE_SECONDS)
    ours, theirs = (100 * (b - a) / (time.monotonic() - started) for a, b in zip(before, cpu(), strict=True))
    grown = [(now - then) / calls / 1000 for now, then in zip(_memory(world), empty, strict=True)]
    return {
        "cpu_percent": round(ours, 1),
        "agents_cpu_percent": round(theirs, 1),
        "kb_each": round(grown[0], 2),
        "redis_kb_each": round(grown[1], 2),  # the stored request, whether or not a call waits for it
        "most_connections_of_an_agent": max(len(each.net_connections()) for each in agents),
    }


def _memory(world):
    in_redis = psutil.Process(world.redis.process.pid).memory_info().rss
    return service.usage(world)[0] - in_redis, in_redis


async def _crowd(world, ids, answers):
    """More long polls than there is room for. Those that are refused give up."""

    async def long_poll(request_id):
        connection = service.connect(world, "order-bot")
        while True:
            status, view = await connection.call("GET", f"/v1/requests/{request_id}?wait=55")
            if status != 200 or view["status"] != "pending":
                break
        is_refused = status == 503 and "retry-after" in connection.headers
        answers["refused" if is_refused else "answered" if status == 200 else "dropped"] += 1
        connection.close()

    await asyncio.gather(*map(long_poll, random.choices(ids, k=LONG_POLLS)))


async def measure(calls, processes, pause_seconds):
    calls -= calls % processes
    configure = lambda world: {"max_open": calls + 1000}  # noqa: E731
    with service.serving(configure, preexec_fn=_limit_files) as world, ExitStack() as stack:
        redis, index = world.redis.client(), keys.index("open")
        await asyncio.sleep(2)
        empty, started = _memory(world), time.monotonic()
        agents = [_start_agent(stack, world, number, calls // processes) for number in range(processes)]
        while redis.zcard(index) < calls or redis.xlen(keys.EVENTS) > 1000:
            assert all(each.poll() is None for each in agents), "an agent process has ended"
            await asyncio.sleep(1)
        result = {"calls": calls, "seconds_to_block": round(time.monotonic() - started)}
        await asyncio.sleep(6)  # until the record is sealed
        result |= await _idle(world, agents, calls, empty)
        ids, answers = redis.zrange(index, 0, -1), Counter(dropped=0)
        result["wake"] = await wake.measure(bare=wake.bare(world), http=wake.through(world, world.url))
        crowd = asyncio.create_task(_crowd(world, ids, answers))
        await asyncio.sleep(5)
        result["pause"] = await pause.measure(world, pause_seconds)
        await service.in_lanes(world, "mei", service.decide, ids)
        await asyncio.wait_for(crowd, 60)
        approved = sum(int(each.communicate(timeout=300)[0] or 0) for each in agents)
    return result | {"lost": calls - approved, "long_polls": answers}
