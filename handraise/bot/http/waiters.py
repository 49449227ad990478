"""One Redis subscription wakes all of this process's waiting calls."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from handraise.store.delivery.pubsub import hear_changes
from handraise.store.store import Store

ANY = "*"
WAIT_PREFIX = "wait_"  # a name is the id of a request, or with this that of a shared wait


class Waiter(Protocol):
    def hear(self, name: str | None, news: str | None) -> None:
        """`name` is one that it follows, or None if any of them may have changed."""


class Wake(asyncio.Event):
    view: str | None = None  # what the request's agent would now read, if the wake-up brought it

    def hear(self, name: str | None, news: str | None) -> None:
        self.view = news
        self.set()


class Waiters:
    """A wake-up can be missed, so a waiter reads the stored case first, and after each reconnect."""

    def __init__(self, store: Store) -> None:
        self.draining = False  # the process is stopping, so answer now with things as they stand
        self._store = store
        # Each waiter has one tuple, which serves every name that it alone follows. So however many
        # those are, the garbage collector has nothing more to visit.
        self._alone: dict[Waiter, tuple[Waiter, ...]] = {}
        self._following: dict[str, tuple[Waiter, ...]] = {}

    def start(self) -> None:
        self._listening = asyncio.create_task(hear_changes(self._store, self.wake))

    def drain(self) -> None:
        self.draining = True
        self.wake(None)

    async def close(self) -> None:
        self.drain()
        self._listening.cancel()
        with suppress(asyncio.CancelledError):
            await self._listening

    @contextmanager
    def watch(self, request_id: str) -> Iterator[Wake]:
        """An event that is set whenever this request, or with ANY each one, may have changed."""
        event = Wake()
        with self.attending(event, request_id):
            yield event

    @contextmanager
    def attending(self, waiter: Waiter, name: str) -> Iterator[None]:
        """Inside, the waiter follows `name`, and may follow more."""
        self._alone[waiter] = (waiter,)
        self.follow(waiter, name)
        try:
            yield
        finally:
            self.unfollow(waiter, name)
            del self._alone[waiter]

    def follow(self, waiter: Waiter, name: str) -> None:
        if waiter not in (others := self._following.get(name, ())):
            self._following[name] = others + self._alone[waiter]

    def unfollow(self, waiter: Waiter, name: str) -> None:
        if (found := self._following.pop(name, ())) != self._alone[waiter] and found:
            self._following[name] = tuple(each for each in found if each is not waiter)

    def is_followed(self, name: str) -> bool:
        return name in self._following

    def wake(self, name: str | None, news: str | None = None) -> None:
        for waiter in list(self._alone) if name is None else self._following.get(name, ()):
            waiter.hear(name, news)
        if name is not None and not name.startswith(WAIT_PREFIX):
            for waiter in self._following.get(ANY, ()):
                waiter.hear(name, None)
