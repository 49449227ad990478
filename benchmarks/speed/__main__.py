"""python -m benchmarks.speed [PART...], of peer, import, wake, pairs, deadlines, load and scale."""

import argparse
import asyncio
import json
import resource
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.speed import deadlines, load, scale, service, wake
from benchmarks.speed.wire import pairs_per_second

PEER = "awaithumans[server]==0.1.12"
ROOT = Path(__file__).parents[2]


def peer(options):
    venv, uv = ROOT / ".tools" / "peer", Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", venv, PEER], check=True)
    command = [venv / "bin" / "python", "-m", "benchmarks.speed.peer"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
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
        return asyncio.run(wake.measure(world))


def pairs(options):
    with service.serving() as world:
        return {n: asyncio.run(pairs_per_second(lambda: service.client(world), n, 5)) for n in (1, 8, 32)}


PARTS = {
    "peer": peer,
    "import": import_time,
    "wake": wake_time,
    "pairs": pairs,
    "deadlines": lambda options: deadlines.measure(),
    "load": lambda options: asyncio.run(load.measure(options.calls)),
    "scale": lambda options: asyncio.run(scale.measure()),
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
            3,
        )
        for cut, times in (("p50", 50), ("p99", 20)) if "peer" in got else ():
            yield (
                f"wake over {transport}: peer's {cut} / ours",
                got["peer"]["wake"][cut] / ours[cut],
                "at least",
                times,
            )
    if "pairs" in got:
        yield "create and decide at 32 clients: failures", got["pairs"][32]["failed"], "at most", 0
        if "peer" in got:
            best = max(each["per_second"] for each in got["peer"]["pairs"].values())
            yield (
                "create and decide at 32 clients / peer's best",
                got["pairs"][32]["per_second"] / best,
                "at least",
                20,
            )
    if "deadlines" in got:
        yield "deadlines: the latest, ms", got["deadlines"]["max"], "at most", 1000
        yield "deadlines: not fired exactly once", got["deadlines"]["not_once"], "at most", 0
    if "load" in got:
        held = got["load"]["held"]
        yield f"{held['calls']} blocked calls: lost", held["lost"], "at most", 0
        yield "blocked calls: % of a core", held["cpu_percent"], "at most", 15
        yield "blocked calls: KB each in the server", held["kb_each"], "at most", 50
        yield "submit to card when idle: p50, ms", got["load"]["card"]["p50"], "at most", 100
        yield "cards under a backlog / the rate limit", got["load"]["backlog"], "at least", 0.9
        yield "click acknowledged under load: p99, ms", got["load"]["click"]["p99"], "at most", 500
    for name, sizes in got.get("scale", {}).items():
        small, large = sizes.values()
        for unit, what in (("ms", "time"), ("mb", "memory")):
            yield f"ten times the {name}: {what}", large[unit] / small[unit], "at most", 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--calls", type=int, default=10_000)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536) if most > 0 else 24576, most))
    got, missed = {}, False
    for name in options.parts or PARTS:
        got[name] = PARTS[name](options)
        print(name, json.dumps(got[name]), flush=True)
    for what, figure, side, target in targets(got):
        met = figure <= target if side == "at most" else figure >= target
        missed |= not met
        print(f"{'met   ' if met else 'MISSED'} {what}: {figure:.3g} ({side} {target})")
    sys.exit(missed)


if __name__ == "__main__":
    main()
