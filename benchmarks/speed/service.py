"""A real `handraise serve` on a Redis that fsyncs every write."""

import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.speed.wire import Connection
from tests.world import World

REQUEST = {"action": "refund", "title": "Refund?", "args": {"amount": 180}, "timeout": 3600}


@contextmanager
def serving(configure=lambda world: {}):
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder), durable=True)
        try:
            world.write(**configure(world))
            world.process = psutil.Process(world.serve(stderr=subprocess.DEVNULL).pid)
            yield world
        finally:
            world.close()


def usage(world):
    """(bytes resident, CPU seconds) of all the service's processes and its Redis."""
    memory = cpu = 0
    for process in (
        world.process,
        *world.process.children(recursive=True),
        psutil.Process(world.redis.process.pid),
    ):
        with suppress(psutil.Error):
            memory, cpu = memory + process.memory_info().rss, cpu + sum(process.cpu_times()[:2])
    return memory, cpu


def connect(world, who):
    return Connection(world.port, f"Authorization: Bearer {who}-token")


async def create(agent, **fields):
    status, view = await agent.call("POST", "/v1/requests", REQUEST | fields)
    return view["id"] if status == 201 else None


async def decide(person, request_id):
    body = {"verdict": "approve", "revision": 1}
    return (await person.call("POST", f"/v1/requests/{request_id}/decision", body))[0] == 200


def client(world, **fields):
    agent, person = connect(world, "order-bot"), connect(world, "mei")

    async def once():
        request_id = await create(agent, **fields)
        return request_id is not None and await decide(person, request_id)

    return once
