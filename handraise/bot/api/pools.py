"""Where a route's blocking work runs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

from handraise.bot.bot import Bot
from handraise.store.convoy import Convoy, WouldBlock

P = ParamSpec("P")
T = TypeVar("T")

Ending = tuple["asyncio.Future[Any]", Any, BaseException | None]


class Pool:
    def __init__(self, bot: Bot, name: str, threads: int) -> None:
        self._bot = bot
        self._executor = ThreadPoolExecutor(threads, name)
        self._convoy = Convoy(name, bot.redis, _report)

    async def __call__(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._executor, partial(work, *args, **kwargs)
        )

    async def quick(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that waits only for Redis, and that touches the file store before it writes, if at all."""
        # Waiting for a replica takes a connection for each commit.
        if not self._bot.store.replicas:
            future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
            self._convoy.add(future, partial(work, *args, **kwargs))
            with suppress(WouldBlock):
                return await future
        return await self(work, *args, **kwargs)

    def close(self) -> None:
        self._convoy.close()
        self._executor.shutdown(wait=False, cancel_futures=True)


def _report(endings: list[Ending]) -> None:
    with suppress(RuntimeError):  # the loop has closed
        endings[0][0].get_loop().call_soon_threadsafe(_resolve, endings)


def _resolve(endings: list[Ending]) -> None:
    for future, result, error in endings:
        if future.done():
            continue
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)
