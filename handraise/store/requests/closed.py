"""Closed cases in Redis, in the order in which they were decided."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from handraise.store.redis import keys
from handraise.store.store import Store

_FEW, _PAGE = 2000, 200


def closing_key(at: float, request_id: str) -> str:
    """Sorts as text, and is a cursor too."""
    return f"{at:017.6f}-{request_id}"


def id_in(key: str) -> str:
    return key.partition("-")[2]


def closing_keys(store: Store, index: str | None, edge: str | None, *, backwards: bool) -> Iterator[str]:
    """Those past `edge`, the nearest first. With `index`, only of the cases that are in it."""
    redis: Any = store.redis
    if index is not None and redis.zcard(keys.index(index)) <= _FEW:
        # Walking all that have closed would take long to meet these few.
        found = redis.zinter({keys.CLOSED: 1, keys.index(index): 0}, withscores=True)
        ordered = iter(sorted((closing_key(float(at), each) for each, at in found), reverse=backwards))
    else:
        ordered = _walk(redis, index, edge, backwards)
    for key in ordered:
        if edge is None or (key < edge if backwards else key > edge):
            yield (edge := key)


def _walk(redis: Any, index: str | None, edge: str | None, backwards: bool) -> Iterator[str]:
    far = float("-inf" if backwards else "inf")
    near = -far if edge is None else float(edge.partition("-")[0]) + (0.001 if backwards else -0.001)
    for offset in count(0, _PAGE):
        page = redis.zrange(keys.CLOSED, near, far, backwards, True, byscore=True, offset=offset, num=_PAGE)
        is_in = (
            redis.zmscore(keys.index(index), [each for each, _ in page])
            if index and page
            else [0] * len(page)
        )
        yield from (
            closing_key(at, each) for (each, at), score in zip(page, is_in, strict=True) if score is not None
        )
        if len(page) < _PAGE:
            return
