"""The part of the record that is in Redis: new events, the chain's head, and the unsealed entries."""

from collections.abc import Sequence
from typing import cast

from msgspec import Struct

from handraise.store.redis import keys
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json

FORMAT = 1
START = "0" * 64
_PUSHED_AT_ONCE = 500
HEAD = "handraise:audit:head"
UNSEALED = "handraise:audit:unsealed"  # list of entry lines
# A script, since a full Redis refuses MULTI.
_READ = """#!lua flags=no-writes
return {redis.call('GET', KEYS[1]), redis.call('LRANGE', KEYS[2], ARGV[1], ARGV[2])}
"""


class Plan(Struct, frozen=True):
    """Fixed before a segment is written, so that whoever writes it writes the same entries."""

    entries: int
    at: float


class Head(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    seq: int = 0
    hash: str = START
    segment: int = 0  # the last one sealed
    unsealed_since: float | None = None
    plan: Plan | None = None


def read_head(store: Store) -> Head:
    return store.load(HEAD, Head) or Head()


def read_unsealed(store: Store, start: int, count: int) -> tuple[Head, list[bytes]]:
    """Both as they were at one moment."""
    head, lines = store.redis.eval(_READ, 2, HEAD, UNSEALED, start, start + count - 1)
    return exact_json.decode(head or "{}", Head), [line.encode() for line in lines]


def load_head(transaction: Transaction) -> Head:
    return transaction.load(HEAD, Head) or Head()


def write_head(transaction: Transaction, head: Head) -> None:
    """Chaining and sealing are how events leave Redis, so they go on when it is full."""
    transaction.makes_room = True
    transaction.save(HEAD, head)


def take_events(transaction: Transaction, most: int) -> list[bytes]:
    """The oldest that are not chained yet. They leave the stream with this commit."""
    waiting = cast(list[tuple[str, dict[str, str]]], transaction.redis.xrange(keys.EVENTS, count=most))
    if waiting:
        milliseconds, _, number = waiting[-1][0].partition("-")
        transaction.write("XTRIM", keys.EVENTS, "MINID", f"{milliseconds}-{int(number) + 1}")
    return [fields.get("event", "{}").replace("\n", " ").encode() for _, fields in waiting]


def unsealed_count(store: Store) -> int:
    return store.redis.llen(UNSEALED)


def add_unsealed(transaction: Transaction, lines: Sequence[bytes]) -> None:
    for start in range(0, len(lines), _PUSHED_AT_ONCE):
        transaction.write(
            "RPUSH", UNSEALED, *(each.decode() for each in lines[start : start + _PUSHED_AT_ONCE])
        )


def drop_unsealed(transaction: Transaction, count: int) -> None:
    transaction.write("LTRIM", UNSEALED, count, -1)


def take_unsealed(transaction: Transaction) -> list[bytes]:
    transaction.write("DEL", UNSEALED)
    return [line.encode() for line in texts(transaction.redis.lrange(UNSEALED, 0, -1))]
