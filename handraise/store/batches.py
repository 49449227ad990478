"""Cards that stand for several requests."""

from typing import Any

from msgspec import Struct, field

from handraise.core import exact_json
from handraise.store.transaction import Transaction


class Batch(Struct, frozen=True, kw_only=True):
    format: int
    id: str
    destination: str
    items: list[str]
    is_summary: bool = field(name="is_digest")  # a folded backlog: it links to the inbox and decides nothing
    ref: dict[str, Any] | None = None
    shown: str = ""
    tried_at: float | None = None
    room: int | None = None
    nudged_at: float = 0.0


class Listed(Struct, frozen=True, array_like=True):
    id: str
    revision: int
    whole: bool


class Listing(Struct, frozen=True):
    """The open items of a batch as one drawing of its card showed them. Its buttons name this."""

    batch: str
    items: dict[int, Listed]  # by their number on the card

    @property
    def id(self) -> str:
        return exact_json.digest([self.batch, list(self.items.items())])[:20]


def batch_key(batch_id: str) -> str:
    return f"handraise:batch:{batch_id}"


def listing_key(listing_id: str) -> str:
    return f"handraise:listing:{listing_id}"


def window_key(destination: str) -> str:
    """Holds when the batch that is gathering goes out."""
    return f"handraise:window:{destination}"


def read_batch(redis: Any, batch_id: str) -> Batch | None:
    value = redis.get(batch_key(batch_id))
    return None if value is None else exact_json.decode(value, Batch)


def write_listing(transaction: Transaction, listing: Listing, max_age: float) -> None:
    if listing.items:
        transaction.write(
            "SET", listing_key(listing.id), exact_json.dumps(listing), "EX", int(max_age) + 86400
        )


def read_listing(redis: Any, listing_id: str) -> Listing | None:
    value = redis.get(listing_key(listing_id))
    return None if value is None else exact_json.decode(value, Listing)
