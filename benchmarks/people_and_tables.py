"""What a request costs with 10,000 people and 100,000 table rows, against 100 of each; and `handraise test`.

python -m benchmarks.people_and_tables
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import service
from benchmarks.targets import report
from tests.fakes.waiting import eventually

SIZES = [(100, 100), (10_000, 100_000)]
ROUNDS, REQUESTS = 7, 100
EXAMPLE = Path(__file__).parents[1] / "examples" / "company"
RULE = {
    "name": "refunds",
    "when": 'action == "refund" && args.shop in tables.shops',
    "stages": [
        {"name": "manager", "steps": [{"to": [{"from": "people[requester].manager"}]}]},
        {"name": "owner", "steps": [{"to": [{"from": "tables.shops[args.shop].owner"}]}]},
    ],
}


def company(people, rows):
    def configure(world):
        staff = "".join(f"p{n},Person {n},p{n}@example.com,mei,d{n % 50}\n" for n in range(people))
        shops = "".join(f"{n:06},Shop {n},omar\n" for n in range(rows))
        (world.folder / "people.csv").write_text(f"id,name,email,manager,department\n{staff}")
        (world.folder / "shops.csv").write_text(f"id,name,owner\n{shops}")
        return {"people_from": ["people.csv"], "tables": {"shops": {"file": "shops.csv"}}, "rules": [RULE]}

    return configure


def fields(number, people, rows):
    return {
        "args": {"shop": f"{number * 7919 % rows:06}"},
        "requester": f"P{number * 97 % people}@example.com",
    }


async def cost(world, people, rows):
    """Milliseconds to create one request and approve both of its stages."""
    agent, *approvers = (service.connect(world, each) for each in ("order-bot", "mei", "omar"))
    started = time.perf_counter()
    for number in range(REQUESTS):
        request_id = await service.create(agent, **fields(number, people, rows))
        for person in approvers:
            assert await service.decide(person, request_id)
    return 1000 * (time.perf_counter() - started) / REQUESTS


def request_costs():
    with ExitStack() as stack:
        worlds = [stack.enter_context(service.serving(company(*size))) for size in SIZES]
        for world, size in zip(worlds, SIZES, strict=True):
            body = service.REQUEST | fields(0, *size)
            eventually(lambda w=world, b=body: w.call("POST", "/v1/requests", body=b).is_success, timeout=120)
        # In turns, so that a busy moment of the host falls on both.
        rounds = [
            [asyncio.run(cost(world, *size)) for world, size in zip(worlds, SIZES, strict=True)]
            for _ in range(ROUNDS)
        ]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def seconds_for_a_thousand_cases():
    case = (
        "- name: refund {0}\n  request: {{action: refund, args: {{amount: {0}}}, requester: lena}}\n"
        "  at: 2026-03-02 10:00\n"
        "  expect: {{rule: large-refunds, outcome: ask, asked: [[omar], [mei, wei]]}}\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        (cases := Path(folder, "cases.yaml")).write_text("".join(case.format(3000 + n) for n in range(1000)))
        command = [sys.executable, "-m", "handraise", "test", cases, "-c", EXAMPLE / "handraise.yaml"]
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started


if __name__ == "__main__":
    small, large = request_costs()
    seconds = seconds_for_a_thousand_cases()
    print(f"a request: {small:.2f} ms with 100 people and rows, {large:.2f} ms with 10,000 and 100,000")
    report(
        [("ratio", large / small, "at most", 1.5), ("handraise test, 1,000 cases, s", seconds, "at most", 5)]
    )
