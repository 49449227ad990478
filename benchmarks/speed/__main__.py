"""python -m benchmarks.speed [PART...]"""

import argparse
import asyncio
import json
import resource
import statistics
import subprocess
import sys

from benchmarks.speed import (
    beside,
    blocked,
    budget,
    deadlines,
    idle,
    load,
    record,
    rules,
    scale,
    service,
    wake,
)
from benchmarks.speed.wire import pairs_per_second
from benchmarks.targets import report

PEER = "awaithumans[server]==0.1.12"
RELEASE = "f24cd6b"  # the latest


def peer(options):
    command = [service.environment("peer", PEER), "-m", "benchmarks.speed.peer"]
    done = subprocess.run(command, cwd=service.ROOT, capture_output=True, text=True)
    return json.loads(done.stdout) if done.returncode == 0 else sys.exit(done.stderr[-2000:])


def import_time(options):
    probe = (
        "import time; t = time.perf_counter(); from handraise import Client; print(time.perf_counter() - t)"
    )
    return round(
        statistics.median(float(subprocess.check_output([sys.executable, "-c", probe])) for _ in range(9)), 3
    )


def wake_time(options):
    with service.serving() as world:
        ways = {"http": wake.through(world, world.url), "redis": wake.through(world, world.redis.url)}
        return asyncio.run(wake.measure(bare=wake.bare(world), **ways))


def pairs(options):
    with service.serving() as world:
        runs = [
            asyncio.run(pairs_per_second(lambda: service.client(world), n, 5)) for n in (1, 8, 32, 32, 32)
        ]
    return {
        1: runs[0]["per_second"],
        8: runs[1]["per_second"],
        "three": [each["per_second"] for each in runs[2:]],
        "failed": sum(each["failed"] for each in runs),
    }


# Each of these has a `measure` and its `targets`.
WHOLE = {"rules": rules, "budget": budget, "idle": idle, "record": record}
PARTS = {
    "peer": peer,
    "import": import_time,
    "wake": wake_time,
    "pairs": pairs,
    "beside": lambda options: asyncio.run(beside.measure(options.beside)),
    "deadlines": lambda options: deadlines.measure(),
    "load": lambda options: asyncio.run(load.measure(options.long_polls)),
    "blocked": lambda options: asyncio.run(
        blocked.measure(options.calls, options.processes, 60 * options.pause_minutes)
    ),
    "scale": lambda options: asyncio.run(scale.measure()),
    **{name: lambda options, part=part: part.measure() for name, part in WHOLE.items()},
}


def targets(got):
    """(what, figure, "at most" or "at least", target), for the parts that were run."""
    if "import" in got:
        yield "import, s", got["import"], "at most", 0.3
    for transport in ("http", "redis") if "wake" in got else ():
        ours = got["wake"][transport]
        yield (
            f"wake over {transport}: p50 / bare Redis",
            ours["p50"] / got["wake"]["bare"]["p50"],
            "at most",
            2.5,
        )
        for cut, times in (("p50", 50), ("p99", 20)) if "peer" in got else ():
            yield (
                f"wake over {transport}: peer's {cut} / ours",
                got["peer"]["wake"][cut] / ours[cut],
                "at least",
                times,
            )
    if "pairs" in got:
        yield "create and decide at 32 clients: failures", got["pairs"]["failed"], "at most", 0
        if "peer" in got:
            yield (
                "create and decide at 32 clients / peer's best, medians of three",
                statistics.median(got["pairs"]["three"]) / statistics.median(got["peer"]["three"]),
                "at least",
                40,
            )
    if "beside" in got:
        for what, part, unit, side, target in (
            ("wake at p50", "wake", "p50", "at most", 1),
            ("create and decide", "pairs", "per_second", "at least", 1.5),
        ):
            ours, theirs = (got["beside"][part][name][unit] for name in ("ours", "theirs"))
            yield f"{what} / the other version's", ours / theirs, side, target
    if "blocked" in got:
        yield from blocked_targets(got["blocked"])
    if "deadlines" in got:
        yield "deadlines: the latest, ms", got["deadlines"]["max"], "at most", 1000
        yield "deadlines: not fired exactly once", got["deadlines"]["not_once"], "at most", 0
    if "load" in got:
        held = got["load"]["held"]
        yield f"{held['calls']} long polls: lost", held["lost"], "at most", 0
        yield "long polls: % of a core", held["cpu_percent"], "at most", 15
        yield "long polls: KB each in the server", held["kb_each"], "at most", 50
        yield "submit to card when idle: p50, ms", got["load"]["card"]["p50"], "at most", 100
        yield "cards under a backlog / the rate limit", got["load"]["backlog"], "at least", 0.9
        yield "click acknowledged under load: p99, ms", got["load"]["click"]["p99"], "at most", 500
    for name, sizes in got.get("scale", {}).items():
        small, large = sizes.values()
        for unit, what in (("ms", "time"), ("mb", "memory")):
            yield f"ten times the {name}: {what}", large[unit] / small[unit], "at most", 10
    for name, part in WHOLE.items():
        yield from part.targets(got[name]) if name in got else ()


def blocked_targets(got):
    what, paused = f"{got['calls']} blocked calls", got["pause"]
    yield f"{what}: lost", got["lost"], "at most", 0
    yield f"{what}: KB each in the server", got["kb_each"], "at most", 5
    yield (
        f"{what}: % of a core, with the agents",
        got["cpu_percent"] + got["agents_cpu_percent"],
        "at most",
        10,
    )
    yield (
        f"{what}: wake p99 / bare Redis",
        got["wake"]["http"]["p99"] / got["wake"]["bare"]["p99"],
        "at most",
        10,
    )
    yield "long polls past the limit: dropped", got["long_polls"]["dropped"], "at most", 0
    yield "long polls past the limit: told to ask again", got["long_polls"]["refused"], "at least", 1
    yield "create and decide past the limit: failures", paused["failed"], "at most", 0
    yield f"the API's longest pause in {paused['seconds']:.0f} s, ms", paused["max"], "at most", 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--calls", type=int, default=100_000, help="for blocked")
    parser.add_argument("--processes", type=int, default=20, help="for blocked")
    parser.add_argument("--pause-minutes", type=float, default=0.25, help="for blocked; the target is for 15")
    parser.add_argument("--long-polls", type=int, default=10_000, help="for load")
    parser.add_argument("--beside", default=RELEASE, metavar="FOLDER|COMMIT", help="for beside")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536) if most > 0 else 24576, most))
    got = {}
    for name in options.parts or PARTS:
        got[name] = PARTS[name](options)
        print(name, json.dumps(got[name]), flush=True)
    report(targets(got))


if __name__ == "__main__":
    main()
