"""The screenshots that a card is waiting to have scanned."""

from handraise.store.coordination.lease import Lease
from handraise.store.redis.connection import texts
from handraise.store.store import Store

_WANTED = "handraise:scans"  # case id -> since when


def want(store: Store, request_id: str, now: float) -> float:
    """Since when it has been wanted."""
    pipeline = store.redis.pipeline()
    pipeline.zadd(_WANTED, {request_id: now}, nx=True)
    pipeline.zscore(_WANTED, request_id)
    return float(pipeline.execute()[1])


def oldest(store: Store, most: int) -> list[str]:
    return texts(store.redis.zrange(_WANTED, 0, most - 1))


def settle(store: Store, request_id: str) -> None:
    store.redis.zrem(_WANTED, request_id)


def lease_on(store: Store, request_id: str) -> Lease:
    return Lease(store, f"lease:scan:{request_id}")
