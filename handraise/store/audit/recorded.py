"""What the record last said of the setup, and how far each follower of the record has got."""

from typing import Any

from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

CONFIG = "config"  # without this part, the others count for nothing

_PART, _PLACE = "handraise:recorded:{}", "handraise:forwarded:{}"


def has_begun(store: Store) -> bool:
    return bool(store.redis.exists(_PART.format(CONFIG)))


def load(transaction: Transaction, part: str) -> dict[str, dict[str, Any]] | None:
    return transaction.load(_PART.format(part), dict[str, dict[str, Any]])


def write(transaction: Transaction, part: str, state: dict[str, dict[str, Any]]) -> None:
    transaction.save(_PART.format(part), state)


def forget(transaction: Transaction) -> None:
    """After a restore the record may know more than Redis, so all is put on record anew."""
    transaction.write("DEL", _PART.format(CONFIG))


def read_place(store: Store, follower: str) -> int:
    return int(store.redis.get(_PLACE.format(follower)) or 0)


def write_place(store: Store, follower: str, seq: int) -> None:
    if seq != read_place(store, follower):
        store.redis.set(_PLACE.format(follower), seq)
