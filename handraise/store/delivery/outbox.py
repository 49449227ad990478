"""Which cards are owed to which destination, and what became of each."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from msgspec import Struct

from handraise.model.case import Case, Destination
from handraise.store.coordination.lease import Lease, lease_key, time_left
from handraise.store.coordination.rate_limit import shift_pause
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json

WORK = "handraise:work"  # channel: a connector's name, as a hint that it is owed something
UNSENT = "handraise:unsent"  # "id destination" -> since when its first card has been owed
FAILED = "handraise:failed"  # "id destination" -> when its latest try failed
_REACHED = "handraise:reached"  # connector -> when its platform last took a card or a change

# New cards and final states sort ahead of other edits by being due that much earlier.
HEAD_START = 1e7
_LONGEST_HOLD = 30
_LONGEST_PAUSE = 86400  # of a worker, in the middle of a post

_RESCHEDULE = """
local first = redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')
if first[2] then redis.call('ZADD', KEYS[2], first[2], ARGV[1]) else redis.call('ZREM', KEYS[2], ARGV[1]) end
"""


class Delivery(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One copy of one case's card."""

    ref: dict[str, Any] | None = None  # set once the card is posted
    batch: str | None = None  # or the card that it shares with others
    sent_at: float | None = None
    tried_at: float | None = None  # when the first try began
    shown: str = ""  # the digest of the card as posted
    whole_revision: int | None = None  # the revision whose arguments it shows uncut and unmasked
    room: int | None = None  # less than the connector's, after it found the card too large
    nudges: int = 0
    failures: int = 0
    failing_since: float | None = None
    error: str | None = None
    given_up: bool = False


def entries_key(destination: str) -> str:
    """Case id -> when it is due."""
    return f"handraise:outbox:{destination}"


def owed_key(connector: str) -> str:
    """Destination -> when its first entry is due."""
    return f"handraise:owed:{connector}"


def deliveries_key(request_id: str) -> str:
    return f"handraise:deliveries:{request_id}"


def hold_key(request_id: str, connector: str) -> str:
    """Lives while the platform is still applying its answer to a click."""
    return f"handraise:hold:{request_id}:{connector}"


def hold(transaction: Transaction, request_id: str, connector: str, seconds: float) -> None:
    transaction.write("SET", hold_key(request_id, connector), 1, "PX", int(seconds * 1000))


def held_for(store: Store, ids: Sequence[str], connector: str) -> float:
    """The seconds until none of these is held."""
    return max(time_left(store, [hold_key(each, connector) for each in ids], _LONGEST_HOLD), default=0)


def member(request_id: str, destination: str) -> str:
    return f"{request_id} {destination}"


def owe(transaction: Transaction, request_id: str, destination: Destination, due: float) -> None:
    transaction.write("ZADD", entries_key(destination.key), "LT", due, request_id)
    transaction.write("ZADD", owed_key(destination.connector), "LT", due, destination.key)
    transaction.write("PUBLISH", WORK, destination.connector)


def owe_all(transaction: Transaction, before: Case | None, case: Case, now: float) -> None:
    """Each copy must be brought into line with the case. Where it already is, that costs no call."""
    closing = not case.is_open and (before is None or before.is_open)
    for destination in case.destinations:
        old = before.destination(destination.key) if before else None
        fresh = old is None or (old.failed and not destination.failed)
        owe(transaction, case.id, destination, now - HEAD_START * (fresh or closing))
        if fresh and case.is_open and destination.occasion == "ask":
            transaction.write("ZADD", UNSENT, now, member(case.id, destination.key))


def write_delivery(
    transaction: Transaction, request_id: str, destination: str, delivery: Delivery, now: float
) -> None:
    transaction.write("HSET", deliveries_key(request_id), destination, exact_json.dumps(delivery))
    name = member(request_id, destination)
    if delivery.sent_at is not None:
        stop_watching(transaction, request_id, destination)
    if delivery.error is None:
        transaction.write("ZREM", FAILED, name)
    else:
        transaction.write("ZADD", FAILED, now, name)


def note_posted(store: Store, parcel_id: str, ref: dict[str, Any]) -> dict[str, Any] | None:
    """Only a parcel's first card is noted. Returns that one, if this is not it."""
    key = f"handraise:posted:{parcel_id}"
    first = texts([store.redis.set(key, exact_json.dumps(ref), nx=True, get=True, ex=_LONGEST_PAUSE)])[0]
    return exact_json.decode(first, dict[str, Any]) if first else None


def _thread_key(connector: str, thread: str) -> str:
    return f"handraise:thread:{connector}:{thread}"


def note_thread(
    transaction: Transaction, connector: str, thread: str, request_id: str, seconds: float
) -> None:
    transaction.write("SET", _thread_key(connector, thread), request_id, "EX", int(seconds) + 1)


def request_in_thread(store: Store, connector: str, thread: str) -> str | None:
    return texts([store.redis.get(_thread_key(connector, thread))])[0]


def settle(transaction: Transaction, request_id: str, destination: str) -> None:
    """Nothing more is owed there."""
    transaction.write("ZREM", entries_key(destination), request_id)


def put_off(transaction: Transaction, ids: Sequence[str], destination: str, until: float) -> None:
    for request_id in ids:
        transaction.write("ZADD", entries_key(destination), "XX", until, request_id)


def stop_watching(transaction: Transaction, request_id: str, destination: str) -> None:
    """Its first card no longer counts as unsent."""
    transaction.write("ZREM", UNSENT, member(request_id, destination))


def unsent_since(store: Store, time: float) -> list[tuple[str, str, bool]]:
    """The request id and destination of each, and whether its latest try failed."""
    names = texts(store.redis.zrangebyscore(UNSENT, "-inf", time))
    failed = store.redis.zmscore(FAILED, names) if names else []
    parts = (name.partition(" ") for name in names)
    return [(each, where, at is not None) for (each, _, where), at in zip(parts, failed, strict=True)]


def note_reached(store: Store, connector: str, now: float) -> None:
    store.redis.hset(_REACHED, connector, str(now))


def last_reached(store: Store) -> dict[str, float]:
    return {str(connector): float(at) for connector, at in store.redis.hgetall(_REACHED).items()}


def is_owed(store: Store, request_id: str, destination: str) -> bool:
    return store.redis.zscore(entries_key(destination), request_id) is not None


def failure_count(store: Store) -> int:
    return store.redis.zcard(FAILED)


def lease_on(store: Store, destination: str) -> Lease:
    """One worker at a time delivers to a destination."""
    return Lease(store, f"lease:{destination}")


def free_and_due(store: Store, connector: str, now: float, most: int) -> list[str]:
    """Destinations that are owed something, and that no worker has."""
    owed = texts(store.redis.zrangebyscore(owed_key(connector), "-inf", now, 0, most))
    leases = time_left(store, [lease_key(f"lease:{each}") for each in owed])
    return [destination for destination, left in zip(owed, leases, strict=True) if not left]


def bring_forward(store: Store, connectors: Iterable[str], now: float, seconds: float) -> None:
    """The clock has gone back by `seconds`, and what was put off must not wait that much longer."""

    def shift(key: str) -> None:
        for name, due in cast(
            list[tuple[str, float]], store.redis.zrangebyscore(key, now, "+inf", withscores=True)
        ):
            store.redis.zadd(key, {name: max(due - seconds, now)}, xx=True, lt=True)

    shift(UNSENT)
    for connector in connectors:
        shift_pause(store, connector, -seconds)
        for destination in texts(store.redis.zrange(owed_key(connector), 0, -1)):
            shift(entries_key(destination))
            reschedule(store, connector, destination)


def read_deliveries(store: Store, request_id: str) -> dict[str, Delivery]:
    stored = store.redis.hgetall(deliveries_key(request_id))
    return {str(destination): exact_json.decode(value, Delivery) for destination, value in stored.items()}


def deliveries_at(store: Store, ids: Sequence[str], destination: str) -> list[Delivery]:
    pipeline = store.redis.pipeline(transaction=False)
    for request_id in ids:
        pipeline.hget(deliveries_key(request_id), destination)
    return [exact_json.decode(value, Delivery) if value else Delivery() for value in pipeline.execute()]


def due(store: Store, destination: str, now: float, count: int) -> list[str]:
    return texts(store.redis.zrangebyscore(entries_key(destination), "-inf", now, 0, count))


def reschedule(store: Store, connector: str, destination: str) -> None:
    """Make `owed` agree with the destination's entries, in one step so that no new entry is missed."""
    store.redis.eval(_RESCHEDULE, 2, entries_key(destination), owed_key(connector), destination)


def backlog(store: Store, connector: str) -> int:
    pipeline = store.redis.pipeline(transaction=False)
    for destination in texts(store.redis.zrange(owed_key(connector), 0, -1)):
        pipeline.zcard(entries_key(destination))
    return sum(pipeline.execute())


def failures(store: Store, count: int = 100) -> list[tuple[str, str, Delivery]]:
    """(request id, destination, delivery) for the copies whose latest try failed, newest first."""
    names = [name.split(" ", 1) for name in texts(store.redis.zrevrange(FAILED, 0, count - 1))]
    return [(each, where, deliveries_at(store, [each], where)[0]) for each, where in names]
