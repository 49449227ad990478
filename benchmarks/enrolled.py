"""What 10,000 enrolled agents cost a request.

    python -m benchmarks.enrolled [--agents 10000] [--requests 2000]

Two real services take turns: one has a single enrolled agent, and the other has them all. Each request
is made over HTTP and goes ahead by a rule. On the second service the tokens are used in turn, so each use
is a first one, whose time is also noted.
"""

import argparse
import asyncio
import hashlib
import time
from statistics import median

from benchmarks.speed.service import create, serving
from benchmarks.speed.wire import Connection
from benchmarks.targets import report
from handraise.routing.people.enrollment import TOKEN_PREFIX, Enrollment
from handraise.store.enrollments import write_enrollment
from tests.fakes.waiting import eventually

PEOPLE = [f"dev{number}" for number in range(600)]


def company(world):
    return {
        "people": {name: {} for name in PEOPLE},
        "roles": {"developers": PEOPLE},
        "enrollment": {"roles": ["developers"]},
        "rules": [{"name": "all", "autonomy": "allow"}],
    }


def enrol(world, count):
    tokens, now = [f"{TOKEN_PREFIX}{number}" for number in range(count)], time.time()

    def work(transaction):
        for n, token in enumerate(tokens):
            digest, person = hashlib.sha256(token.encode()).hexdigest(), PEOPLE[n % len(PEOPLE)]
            write_enrollment(transaction, Enrollment(f"enr_{n}", digest, person, f"m{n}", now, now + 9e6))

    world.commands.store.transact(work)
    header = {"Authorization": f"Bearer {tokens[-1]}"}
    eventually(lambda: world.call("GET", "/v1/requests", None, headers=header).is_success)
    return tokens


async def measure(sides, requests):
    times = [[] for _ in sides]
    for number in range(requests):
        for taken, (world, tokens) in zip(times, sides, strict=True):
            agent = Connection(world.port, f"Authorization: Bearer {tokens[number % len(tokens)]}")
            started = time.perf_counter()
            assert await create(agent)
            taken.append(1000 * (time.perf_counter() - started))
            agent.close()
    return map(median, times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=10_000)
    parser.add_argument("--requests", type=int, default=2000)
    options = parser.parse_args()
    with serving(company) as few, serving(company) as many:
        sides = [(few, enrol(few, 1)), (many, enrol(many, options.agents))]
        alone, crowded = asyncio.run(measure(sides, options.requests))
    print(f"Median request: {alone:.2f} ms with 1 enrolled agent, {crowded:.2f} ms with {options.agents:,}")
    report([("a request's time with all the agents, over that with one", crowded / alone, "at most", 1.05)])


if __name__ == "__main__":
    main()
