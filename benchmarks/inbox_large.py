"""A person's list stays quick when some of its requests are large, and so does a search through them.

    python -m benchmarks.inbox_large [--small 40] [--large 20] [--kilobytes 200] [--rounds 20]

Each time is a median, against a real `handraise serve`. `handraise list` is timed twice: its own work, in
this process, and as a new process, which adds the start of Python and its imports.
"""

import argparse
import subprocess
import sys
import time
from contextlib import closing
from statistics import median

from click.testing import CliRunner

from benchmarks.speed.service import serving
from benchmarks.targets import report
from handraise.cli.people.requests import list_requests
from tests.bot.web.browsing import Visitor


def milliseconds(work, rounds):
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        work()
        times.append((time.perf_counter() - started) * 1000)
    return median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("--small", 40), ("--large", 20), ("--kilobytes", 200), ("--rounds", 20)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    total, lines = options.small + options.large, options.kilobytes * 20
    with serving() as world, closing(Visitor(world, "mei")) as mei:
        for number in range(options.small):
            world.submit(title=f"Refund order {number}?", args={"order": str(number), "amount": 1200})
        for number in range(options.large):
            text = "".join(
                f"update parcels set note = 'lost' where id={number:03}{n:05}\n" for n in range(lines)
            )
            world.submit(title="Run a script?", args={"script": text})
        arguments = ["--url", world.url, "--token", "mei-token", "--mine", "--limit", "200"]

        def page(count, **query):
            assert mei.get("/", params=query).text.count('class="row-title"') == min(count, 50)

        def listing():
            assert CliRunner().invoke(list_requests, arguments).stdout.count("pending") == min(total, 200)

        def process():
            subprocess.run(
                [sys.executable, "-m", "handraise", "list", *arguments], check=True, capture_output=True
            )

        timed = {
            "the inbox": (lambda: page(total), 50),
            "the inbox, with the large ones on top": (lambda: page(total, order="newest"), 50),
            "handraise list, its own work": (listing, 50),
            "handraise list, as a new process": (process, 50),
            "a search for a title": (lambda: page(options.large, q="run"), 300),
            "a search for a word in one large request": (lambda: page(1, q=f"001{lines - 1:05}"), 300),
            "a search for a word in every large request": (lambda: page(options.large, q="parcels"), 300),
        }
        # A search masks a large request once, and remembers it.
        for name, (work, _) in timed.items():
            print(f"{name}, the first time: {milliseconds(work, 1):.0f} ms")
        targets = [
            (f"{name}, ms", milliseconds(work, options.rounds), "at most", limit)
            for name, (work, limit) in timed.items()
        ]
        size = len(world.call("GET", "/v1/requests", "mei", params={"limit": 200, "brief": True}).content)
        print(f"handraise list: {size / 1000:.0f} KB")
    report(targets)


if __name__ == "__main__":
    main()
