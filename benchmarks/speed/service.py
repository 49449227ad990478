"""A real `handraise serve` on a Redis that fsyncs every write."""

import asyncio
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.speed.wire import Connection
from tests.world import World

ROOT = Path(__file__).parents[2]
REQUEST = {"action": "refund", "title": "Refund?", "args": {"amount": 180}, "timeout": 3600}


def environment(name, *requirements):
    """The Python of a venv of its own, with these installed."""
    venv, uv = ROOT / ".tools" / name, Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv], check=True)
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", venv, *requirements], check=True
    )
    return venv / "bin" / "python"


@contextmanager
def serving(configure=lambda world: {}, python=sys.executable, **options):
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder), durable=True)
        try:
            world.write(**configure(world))
            world.python = python
            # Not in this checkout's folder, whose code another Python would then import.
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            world.process = psutil.Process(world.serve(cwd=folder, **quiet, **options).pid)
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


async def in_lanes(world, who, work, items):
    items = iter(items)

    async def lane():
        connection = connect(world, who)
        return [await work(connection, item) for item in items]

    return [result for results in await asyncio.gather(*(lane() for _ in range(16))) for result in results]


def client(world, agent="order-bot", **fields):
    agent, person = connect(world, agent), connect(world, "mei")

    async def once():
        request_id = await create(agent, **fields)
        return request_id is not None and await decide(person, request_id)

    return once
