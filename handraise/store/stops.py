"""The stop switches that are on."""

from msgspec import Struct

from handraise.store import keys
from handraise.store.store import Store
from handraise.store.transaction import Transaction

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


def write_stops(transaction: Transaction, stops: dict[str, Stop]) -> None:
    if stops:
        transaction.save(keys.STOP, stops)
    else:
        transaction.write("DEL", keys.STOP)
