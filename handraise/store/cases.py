"""Cases in Redis, with their indexes, deadlines and events."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from handraise.core import exact_json
from handraise.core.case import FORMAT, YES, Case
from handraise.core.event import Event
from handraise.core.privacy.masking import without_secrets
from handraise.store import keys
from handraise.store.convoy import weigh
from handraise.store.transaction import Transaction


class NewerFormat(Exception):
    pass


def check_format(redis: Any) -> None:
    redis.set(keys.FORMAT, FORMAT, nx=True)
    if (found := int(redis.get(keys.FORMAT))) > FORMAT:
        raise NewerFormat(f"Redis holds format {found}, and this version reads {FORMAT}. Upgrade Handraise.")


def indexes(case: Case) -> set[str]:
    """The lists that this case is in. Each is sorted by id, and so by age."""
    names = {
        "all",
        f"status:{case.status}",
        f"agent:{case.agent}",
        *(f"person:{each}" for each in case.asked),
    }
    if case.request.task is not None:
        names.add(f"task:{case.agent}:{case.request.task}")
    if case.is_open:
        names |= {"open", f"agent-open:{case.agent}", *(f"person-open:{each}" for each in case.asked)}
        names |= {f"rule-open:{track.rule}" for track in case.tracks}
    elif case.withheld:
        names.add("withheld")
    elif _unclaimed(case):
        names.add(f"unclaimed:{case.agent}")
        if case.has_checkpoint or case.undo is not None:
            names.add(f"resumable:{case.agent}")
    return names


def _unclaimed(case: Case) -> bool:
    if case.undo is not None and "undo" not in case.claims:
        return True
    return (case.has_checkpoint or case.status in YES) and not case.claims


def write_case(transaction: Transaction, before: Case | None, case: Case) -> None:
    transaction.save(keys.case(case.id), case)
    old, new = indexes(before) if before else set(), indexes(case)
    for name in new - old:
        transaction.write("ZADD", keys.index(name), 0, case.id)
    for name in old - new:
        transaction.write("ZREM", keys.index(name), case.id)
    if case.deadline is not None:
        transaction.write("ZADD", keys.DEADLINES, case.deadline, case.id)
    elif before is not None:
        transaction.write("ZREM", keys.DEADLINES, case.id)
    if case.decision is not None and (before is None or before.is_open):
        transaction.write("ZADD", keys.CLOSED, case.decision.at, case.id)


def write_events(transaction: Transaction, events: Iterable[Event], config_digest: str) -> None:
    timelines: defaultdict[str, list[str]] = defaultdict(list)
    for event in events:
        line = exact_json.dumps(
            replace(event, config_digest=config_digest, detail=without_secrets(event.detail))
        )
        transaction.write("XADD", keys.EVENTS, "*", "event", line)
        if event.request is not None:
            timelines[event.request].append(line)
    for request_id, lines in timelines.items():
        transaction.write("RPUSH", keys.timeline(request_id), *lines)


def read_cases(redis: Any, ids: Sequence[str]) -> list[Case]:
    """Those that are still in Redis."""
    values = redis.mget([keys.case(each) for each in ids]) if ids else []
    return [exact_json.decode(weigh(value), Case) for value in values if value is not None]


def read_timeline(redis: Any, request_id: str) -> list[Event]:
    return [exact_json.decode(line, Event) for line in redis.lrange(keys.timeline(request_id), 0, -1)]


def newest_first(
    redis: Any, names: Iterable[str], before: str | None = None, size: int = 50
) -> Iterator[Case]:
    """The cases in any of these indexes, read a page at a time."""
    merged = heapq.merge(*(_ids(redis, name, before, size) for name in names), reverse=True)
    page: list[str] = []
    for request_id, _ in groupby(merged):
        page.append(request_id)
        if len(page) == size:
            yield from read_cases(redis, page)
            page = []
    yield from read_cases(redis, page)


def _ids(redis: Any, name: str, before: str | None, size: int) -> Iterator[str]:
    while True:
        ids = redis.zrevrangebylex(keys.index(name), f"({before}" if before else "+", "-", 0, size)
        yield from ids
        if len(ids) < size:
            return
        before = ids[-1]
