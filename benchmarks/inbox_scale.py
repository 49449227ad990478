"""The inbox's first page and a decision take no longer as closed requests pile up.

    python -m benchmarks.inbox_scale [--few 1000] [--many 100000] [--rounds 100]

Two real `handraise serve`s, each on a Redis that syncs every write, are timed in turns, so that both meet the
same noise. Their history is copies of one request that was really approved, all still in Redis.
"""

import argparse
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from statistics import median

from msgspec.structs import replace

from benchmarks.speed.service import serving
from benchmarks.targets import report
from handraise.store.redis import keys
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_case
from tests.bot.web.browsing import Visitor

TARGET, OPEN, BATCH = 1.5, 50, 1000


def ask(world):
    return world.submit(args={"order": "8812", "amount": 1200}, reasoning="Parcel lost, carrier confirmed")


def fill(world, count):
    request, redis = ask(world), world.commands.store.redis
    world.decide(request)
    case, timeline = world.case(request), redis.lrange(keys.timeline(request["id"]), 0, -1)
    for start in range(1, count, BATCH):
        transaction, pipeline = Transaction(redis), redis.pipeline()
        for number in range(start, min(start + BATCH, count)):
            name = f"req_{int(case.created_at * 1e6) - number:013x}{number:010x}"
            copy = replace(case, id=name, decision=replace(case.decision, at=case.decision.at - number / 100))
            write_case(transaction, None, copy)
            transaction.write("RPUSH", keys.timeline(copy.id), *timeline)
        for write in transaction.writes:
            pipeline.execute_command(*write)
        pipeline.execute()
    assert redis.zcard(keys.index("status:approved")) == count
    for _ in range(OPEN):
        ask(world)


def one_round(world, approver, admin):
    """Yields each step's name and seconds."""
    pages = {
        "first page": (approver, "/"),
        "closed, as an approver": (approver, "/?view=closed"),
        "closed, as an admin": (admin, "/?view=closed"),
    }
    for name, (client, path) in pages.items():
        started = time.perf_counter()
        response = client.get(path)
        yield name, time.perf_counter() - started
        assert response.text.count('class="row-title"') == OPEN
    request = ask(world)
    started = time.perf_counter()
    approver.post(request["url"], data={"csrf": approver.csrf, "verdict": "yes", "revision": 1})
    yield "decision", time.perf_counter() - started
    assert world.case(request).status == "approved"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("--few", 1000), ("--many", 100_000), ("--rounds", 100)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    times = defaultdict(lambda: ([], []))
    with ExitStack() as stack:
        sides = []
        for name in ("few", "many"):
            world = stack.enter_context(serving())
            fill(world, getattr(options, name))
            sides.append(
                (world, *(stack.enter_context(closing(Visitor(world, who))) for who in ("mei", "ada")))
            )
        for _ in range(options.rounds):
            for index, side in enumerate(sides):
                for name, seconds in one_round(*side):
                    times[name][index].append(seconds * 1000)
    print(
        f"{'median, by closed requests':<28}{options.few:>12,}{options.many:>12,}   ratio (target {TARGET})"
    )
    medians = {name: (median(few), median(many)) for name, (few, many) in times.items()}
    for name, (few, many) in medians.items():
        print(f"{name:<28}{few:>9.1f} ms{many:>9.1f} ms   {many / few:.2f}")
    report((f"{name}, many over few", many / few, "at most", TARGET) for name, (few, many) in medians.items())


if __name__ == "__main__":
    main()
