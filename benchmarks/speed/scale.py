"""Ten times the requests or people."""

import time

from benchmarks.speed import service
from tests.world import BASE

PAIRS = 300


def _people(count):
    extra = {f"p{number}": {"email": f"p{number}@example.com"} for number in range(count)}
    return {"people": BASE["people"] | extra, "roles": BASE["roles"] | {"finance": ["mei", *extra]}}


async def _cost(world):
    once, started = service.client(world), time.perf_counter()
    for _ in range(PAIRS):
        assert await once()
    return {
        "ms": round(1000 * (time.perf_counter() - started) / PAIRS, 2),
        "mb": round(service.usage(world)[0] / 1e6),
    }


async def measure():
    """Milliseconds for one create and decide, and the service's memory, at each size."""
    result = {"people": {}, "open requests": {}}
    for count in (100, 1000):
        with service.serving(lambda world, count=count: _people(count)) as world:
            result["people"][count] = await _cost(world)
    with service.serving() as world:
        agent = service.connect(world, "other-bot")
        for count, more in ((1000, 1000), (10_000, 9000)):
            for _ in range(more):
                await service.create(agent)
            result["open requests"][count] = await _cost(world)
    return result
