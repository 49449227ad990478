"""Remembers what a network made of some pixels, so that a second capture costs only what changed."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from handraise.redaction.models import Pixels

T = TypeVar("T")


class Memory(Generic[T]):
    def __init__(self, size: int, threads: int) -> None:
        self._size, self._threads = size, threads
        self.results: OrderedDict[bytes, T] = OrderedDict()

    def map(self, work: Callable[[Pixels], T], crops: Sequence[Pixels]) -> list[T]:
        keys = [hashlib.sha256(repr(crop.shape).encode() + crop.tobytes()).digest() for crop in crops]
        new = {key: crop for key, crop in zip(keys, crops, strict=True) if key not in self.results}
        with ThreadPoolExecutor(self._threads) as pool:
            self.results.update(zip(new, pool.map(work, new.values()), strict=True))
        results = [self.results[key] for key in keys]
        for key in keys:
            self.results.move_to_end(key)
        while len(self.results) > self._size:
            self.results.popitem(last=False)
        return results
