"""Cases in Redis, with their indexes, deadlines and events."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from handraise.model.case import FORMAT, YES, Case
from handraise.model.event import OF_THE_SETUP, Event
from handraise.model.plan import signatures_of
from handraise.privacy.masking import json_without_secrets
from handraise.store.redis import keys
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json

# Also on a full Redis, since only a service that starts can make room there.
_RAISE_FORMAT = """#!lua flags=allow-oom
if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], ARGV[1]) end
"""


class NewerFormat(Exception):
    pass


class Stamp(Struct, frozen=True):
    """As much of a case, or of its view, as tells whether it has changed."""

    agent: str
    version: int = 0


def check_format(store: Store) -> None:
    if (found := store.load(keys.FORMAT, int) or 0) > FORMAT:
        raise NewerFormat(f"Redis holds format {found}, and this version reads {FORMAT}. Upgrade Handraise.")


def raise_format(store: Store) -> None:
    """From here on, an earlier version refuses this store. Earlier formats are read as they are."""
    store.redis.eval(_RAISE_FORMAT, 1, keys.FORMAT, FORMAT)
    check_format(store)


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
        names.update(planned(case, each) for each in signatures_of(case))
    if case.decision is not None and case.decision.grant is not None:
        names.add(f"granted:{case.decision.grant}")
    if (grant := case.grant) is not None and grant.until is not None:
        names |= {"grants", f"grants:{grant.by}"}
        if grant.end is None:
            names |= {"grants-live", f"grants-live:{grant.by}", f"grant-scope:{grant.scope}"}
    elif grant is not None:
        names.add(f"grant-in-grace:{grant.scope}")
    if case.request.conversation is not None and (case.is_open or case.withheld or _unclaimed(case)):
        names.add(f"conversation:{case.agent}:{case.request.conversation}")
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


def planned(case: Case, signature: str) -> str:
    """The index of the items, among the plans of this case's task, that have this action and arguments."""
    return f"planned:{case.agent}:{case.request.task}:{signature}"


def _unclaimed(case: Case) -> bool:
    if case.undo is not None and "undo" not in case.claims:
        return True
    return (case.has_checkpoint or (case.status in YES and not case.replaced_by)) and not case.claims


def guard_case(transaction: Transaction, request_id: str) -> Case | None:
    return transaction.load(keys.case(request_id), Case)


def guard_all(transaction: Transaction, index: str) -> Iterator[Case]:
    """For a short index. A case that joins it meanwhile goes unnoticed."""
    ids = texts(transaction.redis.zrevrange(keys.index(index), 0, -1))
    return iter(guard_cases(transaction, ids))


def guard_cases(transaction: Transaction, ids: Sequence[str]) -> list[Case]:
    """Those that are in Redis, in one round trip."""
    prefetch_cases(transaction, ids)
    return [case for each in ids if (case := guard_case(transaction, each))]


def prefetch_cases(transaction: Transaction, ids: Iterable[str]) -> None:
    transaction.prefetch(*map(keys.case, ids))


def load_case(transaction: Transaction, request_id: str) -> Case | None:
    """In order to change it, so the stop switches come in the same round trip."""
    transaction.prefetch(keys.case(request_id), keys.STOP)
    return guard_case(transaction, request_id)


def write_deadline(transaction: Transaction, request_id: str, deadline: float | None) -> None:
    if deadline is None:
        transaction.write("ZREM", keys.DEADLINES, request_id)
    else:
        transaction.write("ZADD", keys.DEADLINES, deadline, request_id)


def due(store: Store, now: float, most: int) -> list[str]:
    return texts(store.redis.zrangebyscore(keys.DEADLINES, "-inf", now, 0, most))


def count(store: Store, index: str) -> int:
    return store.redis.zcard(keys.index(index))


def has_at_most(transaction: Transaction, index: str, most: int) -> bool:
    return transaction.has_at_most(keys.index(index), most)


def count_between(store: Store, index: str, least: str | None, before: str | None) -> int:
    return store.redis.zlexcount(
        keys.index(index), f"[{least}" if least else "-", f"({before}" if before else "+"
    )


def agents_with_unclaimed(store: Store) -> set[str]:
    """From the keys themselves, since not every agent is in the config."""
    prefix = keys.index("unclaimed:")
    return {str(key).removeprefix(prefix) for key in store.redis.scan_iter(f"{prefix}*", count=10_000)}


def oldest_open(store: Store) -> Case | None:
    return next(iter(read_cases(store, texts(store.redis.zrange(keys.index("open"), 0, 0)))), None)


def write_case(transaction: Transaction, before: Case | None, case: Case) -> None:
    transaction.save(keys.case(case.id), case)
    old, new = indexes(before) if before else set(), indexes(case)
    for name in new - old:
        transaction.write("ZADD", keys.index(name), 0, case.id)
    for name in old - new:
        transaction.write("ZREM", keys.index(name), case.id)
    if before is not None or case.deadline is not None:
        write_deadline(transaction, case.id, case.deadline)
    if case.decision is not None and (before is None or before.is_open):
        transaction.write("ZADD", keys.CLOSED, case.decision.at, case.id)


def write_events(transaction: Transaction, events: Iterable[Event], config_digest: str) -> None:
    timelines: defaultdict[str, list[str]] = defaultdict(list)
    for event in events:
        detail = event.detail if event.type in OF_THE_SETUP else json_without_secrets(event.detail)
        line = exact_json.dumps(replace(event, config_digest=config_digest, detail=detail))
        transaction.write("XADD", keys.EVENTS, "*", "event", line)
        if event.request is not None:
            timelines[event.request].append(line)
    for request_id, lines in timelines.items():
        transaction.write("RPUSH", keys.timeline(request_id), *lines)


def restore_to_timeline(transaction: Transaction, request_id: str, event: Event) -> None:
    """For an event that the record has already."""
    transaction.write("RPUSH", keys.timeline(request_id), exact_json.dumps(event))


def ids_in_redis(store: Store) -> Iterator[str]:
    return _ids(store, "all", None, 1000)


def read_cases(store: Store, ids: Sequence[str]) -> list[Case]:
    """Those that are still in Redis."""
    return store.load_all([keys.case(each) for each in ids], Case)


def read_stamps(store: Store, ids: Sequence[str]) -> list[Stamp | None]:
    """None for a case that is not in Redis."""
    values = store.redis.mget([keys.case(each) for each in ids]) if ids else []
    return [None if value is None else exact_json.decode(value, Stamp) for value in values]


def read_timeline(store: Store, request_id: str) -> list[Event]:
    return [exact_json.decode(line, Event) for line in store.redis.lrange(keys.timeline(request_id), 0, -1)]


def newest_first(
    store: Store, names: Iterable[str], before: str | None = None, size: int = 50
) -> Iterator[Case]:
    """The cases in any of these indexes, read a page at a time."""
    merged = heapq.merge(*(_ids(store, name, before, size) for name in names), reverse=True)
    page: list[str] = []
    for request_id, _ in groupby(merged):
        page.append(request_id)
        if len(page) == size:
            yield from read_cases(store, page)
            page = []
    yield from read_cases(store, page)


def _ids(store: Store, name: str, before: str | None, size: int) -> Iterator[str]:
    while True:
        ids = texts(
            store.redis.zrevrangebylex(keys.index(name), f"({before}" if before else "+", "-", 0, size)
        )
        yield from ids
        if len(ids) < size:
            return
        before = ids[-1]
