"""The copies whose latest try failed, as an operator goes through them."""

from handraise.store.delivery.outbox import FAILED, member
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store


def all_failed(store: Store) -> list[tuple[str, str]]:
    """(request id, destination) of each, the newest request first: a new try does not reorder them."""
    names = (name.partition(" ") for name in sorted(texts(store.redis.zrange(FAILED, 0, -1)), reverse=True))
    return [(request_id, destination) for request_id, _, destination in names]


def dismiss(transaction: Transaction, request_id: str, destination: str) -> None:
    """It leaves the list. Its request's page still shows the failure."""
    transaction.write("ZREM", FAILED, member(request_id, destination))
