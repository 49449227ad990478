"""Cards that stand for several requests."""

from typing import Any

from msgspec import Struct, field

from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json

_WINDOW = "handraise:window:"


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
    plan: str | None = None  # it is this plan's one card here, and gains items as they come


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


def window_end(store: Store, destination: str) -> float:
    """When the batch that is gathering there goes out, or 0."""
    return float(store.redis.get(_WINDOW + destination) or 0)


def write_window(transaction: Transaction, destination: str, end: float) -> None:
    transaction.write("SET", _WINDOW + destination, end, "EX", 60)


def read_batch(store: Store, batch_id: str) -> Batch | None:
    return store.load(batch_key(batch_id), Batch)


def write_batch(transaction: Transaction, batch: Batch, lifetime: float | None = None) -> None:
    """A new one needs a `lifetime`."""
    transaction.save(
        batch_key(batch.id), batch, *(["KEEPTTL"] if lifetime is None else ["EX", str(int(lifetime))])
    )


def write_listing(transaction: Transaction, listing: Listing, max_age: float) -> None:
    if listing.items:
        transaction.save(listing_key(listing.id), listing, "EX", int(max_age) + 86400)


def read_listing(store: Store, listing_id: str) -> Listing | None:
    return store.load(listing_key(listing_id), Listing)
