"""The stop switches that are on."""

from msgspec import Struct

from handraise.store.redis import keys
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

ALL = "*"


class Stop(Struct, frozen=True):
    by: str
    at: float


def read_stops(store: Store) -> dict[str, Stop]:
    """By agent, or ALL."""
    return store.load(keys.STOP, dict[str, Stop]) or {}


def stop_of(store: Store, agent: str) -> Stop | None:
    stops = read_stops(store)
    return stops.get(agent) or stops.get(ALL)


def load_stops(transaction: Transaction) -> dict[str, Stop]:
    return transaction.load(keys.STOP, dict[str, Stop]) or {}


def is_stopped(transaction: Transaction, agent: str) -> bool:
    return not {ALL, agent}.isdisjoint(load_stops(transaction))


def make_open_due(transaction: Transaction, agent: str) -> None:
    """Bring the deadline of each of its open cases forward to now."""
    index = keys.index("open" if agent == ALL else f"agent-open:{agent}")
    for each in texts(transaction.redis.zrange(index, 0, -1)):
        transaction.write("ZADD", keys.DEADLINES, "XX", 0, each)


def write_stops(transaction: Transaction, stops: dict[str, Stop]) -> None:
    if stops:
        transaction.save(keys.STOP, stops)
    else:
        transaction.write("DEL", keys.STOP)
