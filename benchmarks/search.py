"""A search over closed requests, the archive included, answers in under 300 ms.

    python -m benchmarks.search [--closed 100000] [--archived 10000] [--rounds 20]

Each time is that of the whole page from a real `handraise serve`, for an approver. The history is made of
copies of one request that was really approved, each with an order and an amount of its own.
"""

import argparse
import time
from contextlib import closing
from statistics import median

from msgspec.structs import replace

from benchmarks.speed.service import serving
from benchmarks.targets import report
from handraise.model.case import FORMAT
from handraise.store.requests import archive
from handraise.store.requests.cases import write_case
from tests.bot.web.browsing import Visitor, words

TARGET_MS, BATCH = 300, 1000
REASON = (
    "The carrier confirmed that the parcel is lost, and the customer wants a refund rather than a new one."
)


def fill(world, count, archived):
    request, store = world.submit(reasoning=REASON), world.commands.store
    world.decide(request)
    case = world.case(request)

    def copy(number):
        args = {"order": str(1_000_000 + number), "amount": 1000 + number % 5000}
        asked = replace(case.request, title=f"Refund order {args['order']}?", args=args)
        name = f"req_{int(case.created_at * 1e6) - number * 1_000_000:013x}{number:010x}"
        return replace(case, id=name, request=asked, args=args, created_at=case.created_at - number)

    for number in range(count - archived, count):
        archive.put_case(store.files, archive.ArchivedCase(FORMAT, copy(number), [], {}))
    for start in range(1, count - archived, BATCH):
        cases = [copy(number) for number in range(start, min(start + BATCH, count - archived))]
        store.transact(
            lambda transaction, cases=cases: [write_case(transaction, None, each) for each in cases]
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("--closed", 100_000), ("--archived", 10_000), ("--rounds", 20)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    searches = {
        "the oldest order": (f"#{1_000_000 + options.closed - 1}", " 1 in all"),
        "an amount": ("1,200 CNY", "1,200 CNY"),
        "words that all have": ("approved mei parcel", f"of {options.closed}"),
        "a word that none has": ("退款单", "Nothing matches"),
    }
    actions = {"refund": {"amount": {"label": "Amount", "unit": "CNY"}}}
    with serving(lambda world: {"actions": actions}) as world:
        fill(world, options.closed, options.archived)
        with closing(Visitor(world, "mei")) as mei:
            started = time.perf_counter()
            while "only a part" in mei.read("/", view="closed", q="none"):
                time.sleep(2)
            size = (world.commands.setup.data_dir / "search-v2.sqlite").stat().st_size
            print(f"Read once in {time.perf_counter() - started:.0f} s, into {size / 1e6:.0f} MB")
            targets = []
            for name, (query, expected) in searches.items():
                times = []
                for _ in range(options.rounds):
                    started = time.perf_counter()
                    response = mei.get("/", params={"view": "closed", "q": query})
                    times.append((time.perf_counter() - started) * 1000)
                    assert expected in words(response) and "only a part" not in response.text, name
                targets.append((f"{name}, median ms", median(times), "at most", TARGET_MS))
    report(targets)


if __name__ == "__main__":
    main()
