"""The enrolled agents' tokens, when each was last used, and the enrolments that wait for a person."""

import math
import secrets
from collections.abc import Mapping
from typing import cast

import msgspec
from msgspec import Struct

from handraise.routing.people.enrollment import Enrollment
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json

VERSION = "handraise:enrollments-version"
_ALL = "handraise:enrollments"  # id -> Enrollment
_USED = "handraise:enrollments-used"  # id -> when, or 0
_PENDING = "handraise:enrolling:{}"

_last: list[tuple[str, list[Enrollment]]] = []


class Pending(Struct, frozen=True):
    digest: str  # of the device code
    machine: str
    address: str
    expires_at: float
    person: str | None = None  # who answered
    is_confirmed: bool = False


def read_enrollments(store: Store) -> list[Enrollment]:
    """Fetched only when they have changed."""
    if (version := store.redis.get(VERSION)) is None:
        return []
    for known, found in _last[:]:
        if known == version:
            return found
    found = msgspec.json.decode(f"[{','.join(texts(store.redis.hvals(_ALL)))}]", type=list[Enrollment])
    _last[:] = [(str(version), found)]
    return found


def load_enrollment(transaction: Transaction, enrollment_id: str) -> Enrollment | None:
    transaction.read(VERSION)
    stored = transaction.redis.hget(_ALL, enrollment_id)
    return exact_json.decode(stored, Enrollment) if stored else None


def write_enrollment(transaction: Transaction, enrollment: Enrollment) -> None:
    transaction.write("HSET", _ALL, enrollment.id, exact_json.dumps(enrollment))
    transaction.write("ZADD", _USED, "NX", 0, enrollment.id)
    transaction.write("SET", VERSION, secrets.token_hex(8))


def drop_enrollment(transaction: Transaction, enrollment_id: str) -> None:
    transaction.makes_room = True
    transaction.write("HDEL", _ALL, enrollment_id)
    transaction.write("ZREM", _USED, enrollment_id)
    transaction.write("SET", VERSION, secrets.token_hex(8))


def write_uses(store: Store, uses: Mapping[str, float]) -> None:
    store.redis.zadd(_USED, dict(uses), xx=True, gt=True)


def read_uses(store: Store) -> dict[str, float]:
    return dict(cast(list[tuple[str, float]], store.redis.zrangebyscore(_USED, 1, "+inf", withscores=True)))


def load_pending(transaction: Transaction, code: str) -> Pending | None:
    return transaction.load(_PENDING.format(code), Pending)


def write_pending(transaction: Transaction, code: str, pending: Pending, now: float) -> None:
    transaction.save(_PENDING.format(code), pending, "EX", math.ceil(pending.expires_at - now) + 1)


def drop_pending(transaction: Transaction, code: str) -> None:
    transaction.write("DEL", _PENDING.format(code))
