"""Running totals and levels for /metrics. They live in Redis, so every process reports the same."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, NamedTuple

from redis import Redis

from handraise.model.event import Event
from handraise.store.delivery import outbox
from handraise.store.health import info
from handraise.store.redis import keys
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json

TOTALS = "handraise:totals"  # hash: JSON [metric, *labels] -> number; a histogram's last label is its bucket
BOUNDS = {
    "decision": (5, 15, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 86400, inf),
    "delivery_lag": (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, inf),
}
# Each makes a new card owed.
_CAUSES = ("asked", "step_started", "fell_back", "informed", "reviewed", "retried", "decided")
_FAILURES = {"delivery_failed": "send", "update_failed": "update", "nudge_failed": "nudge"}


def count(transaction: Transaction, events: Sequence[Event]) -> None:
    timelines = _timelines(transaction.redis, events)
    totals: dict[tuple[str, ...], float] = defaultdict(float)
    for event in events:
        for name, amount in _amounts(event, timelines[event.request]):
            totals[name] += amount
    for name, amount in totals.items():
        transaction.write("HINCRBYFLOAT", TOTALS, exact_json.dumps(name), f"{amount:.6f}")


def read_totals(store: Store) -> dict[str, Counter[tuple[str, ...]]]:
    """By metric, then by labels."""
    totals: dict[str, Any] = defaultdict(Counter)
    for name, value in store.redis.hgetall(TOTALS).items():
        metric, *labels = exact_json.loads(name)
        totals[metric][tuple(labels)] = float(value)
    return totals


class Levels(NamedTuple):
    unsent_since: float | None
    overdue_since: float | None
    unchained: int
    used_bytes: int
    most_bytes: int


def read_levels(store: Store, now: float) -> Levels:
    def first(key: str) -> float | None:
        # A score of zero means "at once", not 1970.
        found = store.redis.zrangebyscore(key, "(0", now, 0, 1, withscores=True)
        return float(found[0][1]) if found else None

    memory, unchained = info(store, "memory"), store.redis.xlen(keys.EVENTS)
    return Levels(
        first(outbox.UNSENT),
        first(keys.DEADLINES),
        unchained,
        memory.get("used_memory", 0),
        memory.get("maxmemory", 0),
    )


def _timelines(redis: Redis, events: Sequence[Event]) -> dict[str | None, list[Event]]:
    """Redis is asked only about requests that began before these events."""
    timelines: dict[str | None, list[Event]] = defaultdict(list)
    for event in events:
        timelines[event.request].append(event)
    timed = {each.request for each in events if each.request and _is_timed(each)}
    earlier = [each for each in timed if timelines[each][0].type != "asked"]
    pipeline = redis.pipeline(transaction=False)
    for request_id in earlier:
        pipeline.lrange(keys.timeline(request_id), 0, -1)
    for request_id, lines in zip(earlier, pipeline.execute(), strict=True):
        timelines[request_id] = [exact_json.decode(line, Event) for line in lines]
    return timelines


def _is_timed(event: Event) -> bool:
    return event.type == "delivered" or (event.type == "decided" and event.by is not None)


def _amounts(event: Event, timeline: list[Event]) -> Iterator[tuple[tuple[str, ...], float]]:
    via = event.via or ""
    yield ("events", event.type), 1
    if event.type in _FAILURES:
        yield ("delivery_failures", via, _FAILURES[event.type]), 1
    elif event.type == "decided":
        yield ("decisions", str(event.detail.get("status")), via), 1
        if event.by is not None and timeline:
            rule = next((each.detail.get("rule") for each in timeline if each.type == "routed"), "")
            yield from _observe("decision", str(rule), event.at - timeline[0].at)
    elif event.type == "delivered":
        causes = [each.at for each in timeline if each.type in _CAUSES and each.at <= event.at]
        if causes:
            yield from _observe("delivery_lag", via, event.at - max(causes))


def _observe(metric: str, label: str, seconds: float) -> Iterator[tuple[tuple[str, ...], float]]:
    bounds = BOUNDS[metric]
    yield (metric, label, str(bounds[bisect_left(bounds, seconds)])), 1
    yield (metric, label, "sum"), max(seconds, 0)
