"""Many requests at once on one budget, through two APIs: how often each tries to commit."""

import asyncio
import re
import subprocess
import tempfile
from collections import Counter
from itertools import cycle
from pathlib import Path

from benchmarks.speed import service
from benchmarks.speed.wire import Connection
from tests.redis_server import free_port
from tests.world import World

AT_ONCE = 96
LIMITS = {"all fit": AT_ONCE * 180, "half fit": AT_ONCE * 90}
_END = "that was all"


async def _burst(ports, action):
    async def ask(port):
        agent = Connection(port, "Authorization: Bearer order-bot-token")
        _, view = await agent.call("POST", "/v1/requests", service.REQUEST | {"action": action})
        agent.close()
        return view["status"]

    return await asyncio.gather(*(ask(port) for port, _ in zip(cycle(ports), range(AT_ONCE))))


def _attempts(world, ports, action):
    """As Redis itself sees them."""
    redis, attempts = world.redis.client(), Counter()
    with redis.monitor() as monitor:
        statuses = asyncio.run(_burst(ports, action))
        redis.echo(_END)
        while _END not in (line := str(monitor.connection.read_response())):
            if "EVAL" in line and (found := re.search(r"req_[0-9a-f]{23}", line)):
                attempts[found[0]] += 1
    assert len(attempts) == AT_ONCE
    return {
        "approved": statuses.count("approved"),
        "in all": attempts.total(),
        "most": max(attempts.values()),
    }


def measure():
    rules = [
        {
            "name": f"r{limit}",
            "when": f'action == "a{limit}"',
            "autonomy": "allow",
            "budget": {"of": "amount", "limit": limit},
        }
        for limit in (1, *LIMITS.values())
    ]
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder), durable=True)
        try:
            world.write(rules=rules)
            for port in (ports := [world.port, free_port()]):
                world.serve("--only", "api", port=port, stderr=subprocess.DEVNULL)
            world.submit(action="a1")  # so that Redis has the script
            return {name: _attempts(world, ports, f"a{limit}") for name, limit in LIMITS.items()}
        finally:
            world.close()


def targets(got):
    for name, limit in LIMITS.items():
        yield f"one budget, {name}: most attempts to commit", got[name]["most"], "at most", 2
        yield f"one budget, {name}: wrong rulings", abs(got[name]["approved"] - limit // 180), "at most", 0
