"""Small values that lapse: sessions, one-time links and a page's notices."""

import math
from collections.abc import Sequence
from typing import Literal, TypeVar

from handraise.store.store import Store
from handraise.util import exact_json

T = TypeVar("T")
Kind = Literal["session", "sign-in-link", "notices", "list-page", "account-link", "passkey-challenge"]


def _keys(kind: Kind, names: Sequence[str]) -> list[str]:
    return [f"handraise:{kind}:{name}" for name in names]


def put(store: Store, kind: Kind, name: str, value: object, seconds: float) -> None:
    store.redis.set(_keys(kind, [name])[0], exact_json.dumps(value), ex=math.ceil(seconds))


def find(store: Store, kind: Kind, names: Sequence[str], shape: type[T]) -> T | None:
    return next(iter(store.load_all(_keys(kind, names), shape)), None)


def drop(store: Store, kind: Kind, names: Sequence[str]) -> bool:
    """True for only one of any number of callers."""
    return bool(store.redis.delete(*_keys(kind, names)))
