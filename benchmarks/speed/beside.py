"""Wake time and throughput, in turns with another version of Handraise."""

import asyncio
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.speed import service, wake
from benchmarks.speed.wire import pairs_per_second

ROUNDS = 5


def _install(other):
    """`other` is a checkout's folder, or a commit of this repository."""
    if Path(other).is_dir():
        return service.environment("beside", "--reinstall-package", "handraise", Path(other).resolve())
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", other], cwd=service.ROOT, stdout=subprocess.PIPE)
        if archive.returncode:
            raise SystemExit(f"{other} is neither a folder nor a commit here. Give one with --beside.")
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        return _install(folder)


async def _pairs(worlds):
    rounds = {name: [] for name in worlds}
    for _ in range(ROUNDS):
        for name, world in worlds.items():
            before = service.usage(world)[1]
            got = await pairs_per_second(lambda world=world: service.client(world), 32, 3)
            await asyncio.sleep(1)  # what it does afterwards counts for it, and not against the other
            rounds[name].append((got["per_second"], 1000 * (service.usage(world)[1] - before) / got["done"]))
    return {
        name: {
            "per_second": statistics.median(rate for rate, _ in each),
            "cpu_ms_each": round(statistics.median(cpu for _, cpu in each), 2),
        }
        for name, each in rounds.items()
    }


async def measure(other):
    with service.serving() as ours, service.serving(python=_install(other)) as theirs:
        worlds = {"ours": ours, "theirs": theirs}
        ways = {name: wake.through(world, world.url) for name, world in worlds.items()}
        return {"wake": await wake.measure(200, **ways), "pairs": await _pairs(worlds)}
