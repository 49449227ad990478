"""The ways in which the API trades plainness for speed. docs/reference/performance.md says what each buys."""

import asyncio
import gc
import itertools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from handraise.store.redis.pipelining import MOST_BYTES, Pipeliner, WouldBlock
from handraise.store.store import Store

P = ParamSpec("P")
T = TypeVar("T")

_BEAT_SECONDS = 0.2
_FULL_COLLECTION_SECONDS = 600


class Pool:
    """Where a route's blocking work runs."""

    def __init__(self, store: Store, name: str, threads: int) -> None:
        self._store = store
        self._executor = ThreadPoolExecutor(threads, name)
        self._pipeliner = Pipeliner(store.url)

    async def __call__(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._executor, partial(work, *args, **kwargs)
        )

    async def quick(self, work: Callable[[], T], body: bytes = b"") -> T:
        """For work that waits only for Redis, and that touches the file store before it writes, if at all."""
        # Waiting for a replica takes a connection for each commit.
        if len(body) <= MOST_BYTES and not self._store.replicas:
            try:
                return await self._pipeliner.run(work)
            except WouldBlock:
                pass
        return await self(work)

    async def close(self) -> None:
        await self._pipeliner.close()
        self._executor.shutdown(wait=False, cancel_futures=True)


def end_of_wait(seconds: float) -> float:
    """Long waits end on a common beat, since calls that ask again together share a round trip to Redis."""
    end = asyncio.get_running_loop().time() + seconds
    return end if seconds < 10 else math.ceil(end / _BEAT_SECONDS) * _BEAT_SECONDS


def collect_garbage_by_the_clock() -> None:
    """Blocked calls come and go at one rate, so a count would save them up for one long pause."""

    def collect() -> None:
        for second in itertools.count(1):
            time.sleep(1)
            gc.collect(2 if second % _FULL_COLLECTION_SECONDS == 0 else 1)

    gc.freeze()
    gc.set_threshold(50_000, 20, 1_000)
    threading.Thread(target=collect, daemon=True).start()
