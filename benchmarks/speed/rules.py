"""1,000 rules against 10, for several shapes of rule. A request passes over them all, and meets the last."""

import asyncio
import statistics
import time

from benchmarks.speed import service
from tests.world import BASE

SIZES = (10, 1000)
ROUNDS, PAIRS = 9, 20
ARGS = {"amount": 180, "shop": "main"}
SHAPES = {
    "by action": 'action == "a{n}" && args.amount > {n}',
    "one action, by an argument": 'action == "refund" && has(args.shop) && args.shop == "s{n}"',
    "one action, by bands": 'action == "refund" && args.amount >= {n}.25 && args.amount < {n}.75',
}
PATTERNS = {
    "one action, by a pattern": 'action == "refund" && args.shop.matches("^s{n}$")',
    "one action, by a loose pattern": 'action == "refund" && args.shop.matches("(?i)(eu|us)-[a-z]+-{n}$")',
}


def _config(shape, count):
    passed = [{"name": f"r{n}", "when": shape.format(n=n), "autonomy": "deny"} for n in range(count)]
    return lambda world: {"rules": passed + BASE["rules"]}


async def _in_turns(worlds):
    clients, rounds = [service.client(world, args=ARGS) for world in worlds], [[] for _ in worlds]
    for _ in range(ROUNDS):
        for once, times in zip(clients, rounds, strict=True):
            started = time.perf_counter()
            for _ in range(PAIRS):
                assert await once()
            times.append(1000 * (time.perf_counter() - started) / PAIRS)
    return [round(statistics.median(times), 2) for times in rounds]


def measure():
    """Milliseconds for one create and decide, on two services side by side."""
    result = {}
    for name, shape in (SHAPES | PATTERNS).items():
        few, many = (service.serving(_config(shape, count)) for count in SIZES)
        with few as small, many as large:
            result[name] = asyncio.run(_in_turns([small, large]))
    return result


def targets(got):
    for name in SHAPES | PATTERNS:
        yield (
            f"1,000 rules / 10, {name}",
            got[name][1] / got[name][0],
            "at most",
            1.5 if name in SHAPES else 2,
        )
