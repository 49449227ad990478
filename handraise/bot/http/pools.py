"""Where a route's blocking work runs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from handraise.bot.bot import Bot
from handraise.store.connection import connect_async
from handraise.store.convoy import MOST_BYTES, Convoy, WouldBlock

P = ParamSpec("P")
T = TypeVar("T")


class Pool:
    def __init__(self, bot: Bot, name: str, threads: int) -> None:
        self._bot = bot
        self._executor = ThreadPoolExecutor(threads, name)
        self._convoy = Convoy(connect_async(bot.redis_url))

    async def __call__(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._executor, partial(work, *args, **kwargs)
        )

    async def quick(self, work: Callable[[], T], body: bytes = b"") -> T:
        """For work that waits only for Redis, and that touches the file store before it writes, if at all."""
        # Waiting for a replica takes a connection for each commit.
        if len(body) <= MOST_BYTES and not self._bot.store.replicas:
            try:
                return await self._convoy.run(work)
            except WouldBlock:
                pass
        return await self(work)

    async def close(self) -> None:
        await self._convoy.close()
        self._executor.shutdown(wait=False, cancel_futures=True)
