"""One run: first behind Sentinel, then on one Redis, with a fault during each share of the orders."""

import random
import threading
import time
from collections import Counter
from contextlib import ExitStack
from typing import NamedTuple

from handraise.store.delivery import outbox
from tests.chaos import checker, faults
from tests.chaos.office import Office
from tests.chaos.site import Site
from tests.cli.running import handraise
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.fakes.telegram import FakeTelegram
from tests.fakes.waiting import eventually

STAND_INS = {"slack": FakeSlack, "feishu": FakeFeishu, "teams": FakeTeams, "telegram": FakeTelegram}
_COUNTED = (
    "approval", "edited", "stage_passed", "handed_over", "taken_back", "revoked", "claimed", "refused",
    "granted", "grant_ended", "delivered", "scanned", "config_changed", "redeemed", "plan_proposed",
    "taken_over", "people_changed",
)  # fmt: skip


class Plan(NamedTuple):
    with_sentinel: list[str]
    on_one_redis: list[str]
    seconds: float  # how long a fault lasts, on average


# Its pauses are mostly longer than a lease, and than a caller waits for a reply.
LONG = Plan(faults.WITH_SENTINEL * 2 + faults.ANYWHERE, (faults.ON_ONE_REDIS + faults.ANYWHERE) * 2, 7)
SHORT = Plan(
    ["fail_over_from_dead_master"],
    ["kill_redis", "kill_bot", "kill_worker", "pause_bot", "full_disk", "torn_log", "reload", "clock_back"],
    0.7,
)


def run(world, orders, seed, plan=LONG, say=lambda line: None):
    """The broken promises, and a count of what happened."""
    dice, struck, started = random.Random(seed), Counter(), time.monotonic()
    share = len(orders) / (len(plan.with_sentinel) + len(plan.on_one_redis))
    turn = round(share * len(plan.with_sentinel))
    with ExitStack() as stack:
        fakes = {name: stack.enter_context(kind()) for name, kind in STAND_INS.items()}
        site = Site(world, fakes)
        office = Office(seed, world, site.api_urls, fakes)
        strike = faults.Faults(site, office, dice, plan.seconds)
        for fake in fakes.values():
            fake.fail_at_random(seed, rate=0.1)

        def phase(names, mine, with_sentinel):
            site.start(with_sentinel=with_sentinel)
            office.enrol()
            office.released = first = office.finished
            agents = threading.Thread(target=office.work, args=(mine, site.redis_url), daemon=True)
            agents.start()
            for number, name in enumerate(dice.sample(names, len(names))):
                office.released = first + share * (number + 1)
                goal = first + share * (number + dice.uniform(0.05, 0.3))
                while (done := office.finished) < goal:
                    site.wait_for(lambda done=done: office.finished > done, "any order to finish", 90)
                say(f"{time.monotonic() - started:5.0f} s, {office.finished:6} done: {name}")
                struck[name] += getattr(strike, name)() is not False
            office.released = len(orders)
            site.wait_for(lambda: not agents.is_alive(), "the last orders", 600)

        try:
            if plan.with_sentinel:
                phase(plan.with_sentinel, orders[:turn], with_sentinel=True)
            phase(plan.on_one_redis, orders[turn:], with_sentinel=False)
            for fake in fakes.values():
                fake.recover()
            site.wait_for(lambda: _is_settled(world), "the outbox to empty")
            say(f"{time.monotonic() - started:5.0f} s: checking")
            findings, events = check(world, orders, site.configs, fakes)
        finally:
            site.stop()
    types = Counter(event["type"] for event in events)
    decided = (event for event in events if event["type"] == "decided")
    return findings, {
        "mix": dict(Counter(order.kind for order in orders).most_common()),
        "decided": dict(Counter(f"{each['detail']['status']} via {each.get('via')}" for each in decided)),
        "events": {"all": len(events)} | {name: types[name] for name in _COUNTED},
        "revocations that lost to a claim": sum(
            count
            for order in orders
            for (by, code), count in order.refused.items()
            if by and code == "claimed"
        ),
        "cards": {name: len(fake.cards()) for name, fake in fakes.items()},
        "second copies": sum(len(checker.strays(name, fake.cards())) for name, fake in fakes.items()),
        "faults": dict(sorted(struck.items())),
        "platform calls that failed": sum(len(fake.faults.struck) for fake in fakes.values()),
    }


def _is_settled(world):
    return not any(outbox.backlog(world.commands.store, name) for name in world.commands.setup.connectors)


def check(world, orders, configs, fakes):
    """The findings, and the events."""
    eventually(lambda: _is_settled(world), what="the outbox to empty")

    record, table = world.folder / "record.jsonl", world.folder / "record.csv"
    commands = [("export", record), ("export", table), ("verify",)]
    runs = [handraise("audit", *each, "--config", world.config_path) for each in commands]
    with record.open() as lines, table.open(newline="") as rows:
        events, findings = checker.read_record(lines)
        findings += checker.check(
            orders, events, configs, {name: fake.cards() for name, fake in fakes.items()}, rows
        )
    return findings + [f"off the record: {each.out}{each.err}" for each in runs if each.code], events
