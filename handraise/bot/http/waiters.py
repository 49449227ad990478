"""One Redis subscription wakes all of this process's waiting calls."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from handraise.store.hints import hear_changes
from handraise.store.store import Store

ANY = "*"


class Wake(asyncio.Event):
    view: str | None = None  # what the request's agent would now read, if the wake-up brought it


class Waiters:
    """A wake-up can be missed, so a waiter reads the stored case first, and after each reconnect."""

    def __init__(self, store: Store) -> None:
        self.draining = False  # the process is stopping, so answer now with things as they stand
        self._store = store
        self._watchers: dict[str, set[Wake]] = {}

    def start(self) -> None:
        self._listening = asyncio.create_task(hear_changes(self._store, self._wake))

    def drain(self) -> None:
        self.draining = True
        self._wake(None)

    async def close(self) -> None:
        self.drain()
        self._listening.cancel()
        with suppress(asyncio.CancelledError):
            await self._listening

    @contextmanager
    def watch(self, request_id: str) -> Iterator[Wake]:
        """An event that is set whenever this request, or with ANY each one, may have changed."""
        event = Wake()
        self._watchers.setdefault(request_id, set()).add(event)
        try:
            yield event
        finally:
            self._watchers[request_id].discard(event)
            if not self._watchers[request_id]:
                del self._watchers[request_id]

    def _wake(self, request_id: str | None, view: str | None = None) -> None:
        for name in list(self._watchers) if request_id is None else [request_id, ANY]:
            for event in self._watchers.get(name, ()):
                event.view = view
                event.set()
