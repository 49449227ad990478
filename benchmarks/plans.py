"""How long a large plan takes to accept and to decide, and how long it keeps other requests waiting."""

import argparse
import statistics
import threading
import time

import httpx

from benchmarks.speed.service import REQUEST, serving
from benchmarks.targets import report
from handraise.util import exact_json

RULES = [
    {"name": "big", "when": "plan != null && plan.totals.amount > 5000", "steps": [{"to": ["finance"]}]},
    {"name": "default", "steps": [{"to": ["finance"]}]},
]


class Bystander(threading.Thread):
    """Another agent, which asks one request after another."""

    def __init__(self, world):
        super().__init__(daemon=True)
        self.seconds, self.is_done = [], False
        self._http = httpx.Client(base_url=world.url, headers={"Authorization": "Bearer other-bot-token"})

    def run(self):
        while not self.is_done:
            started = time.perf_counter()
            self._http.post("/v1/requests", json=REQUEST).raise_for_status()
            self.seconds.append(time.perf_counter() - started)
            time.sleep(0.005)


def timed(world, path, who, body):
    data, started = exact_json.encode(body), time.perf_counter()
    response = world.call("POST", path, who, data).raise_for_status()
    return time.perf_counter() - started, exact_json.loads(response.content)


def one_round(world, size):
    items = [REQUEST | {"title": f"Refund {n}?", "args": {"order": f"{n}", "amount": n}} for n in range(size)]
    accepted, plan = timed(world, "/v1/plans", "order-bot", {"title": "Clean-up", "items": items})
    approve = [{"id": each["id"], "revision": 1} for each in plan["items"]]
    decided, answer = timed(world, f"/v1/plans/{plan['id']}/decision", "mei", {"approve": approve})
    assert [each["status"] for each in answer["results"]] == ["approved"] * size
    return accepted, decided


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with serving(lambda world: {"rules": RULES}) as world:
        one_round(world, 10)
        (bystander := Bystander(world)).start()
        time.sleep(1)
        usual, quiet = statistics.median(bystander.seconds), len(bystander.seconds)
        accepted, decided = zip(
            *(one_round(world, options.items) for _ in range(options.rounds)), strict=True
        )
        bystander.is_done = True
        bystander.join()
    during = bystander.seconds[quiet:]
    print(f"{len(during)} other requests meanwhile; alone, one takes {usual * 1000:.1f} ms")
    report(
        [
            (f"seconds to accept {options.items:,} items, at worst", max(accepted), "at most", 2),
            ("seconds to decide them, at worst", max(decided), "at most", 2),
            ("ms that another request was delayed, at worst", (max(during) - usual) * 1000, "at most", 100),
        ]
    )


if __name__ == "__main__":
    main()
