"""One Redis subscription wakes all of this process's waiting calls."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import RedisError

from handraise.bot.bot import Bot
from handraise.store import keys

ANY = "*"


class Change(asyncio.Event):
    view: str | None = None  # what the request's agent would now read, if the wake-up brought it


class Waiters:
    """A wake-up can be missed, so a waiter reads the stored case first, and after each reconnect."""

    def __init__(self, bot: Bot) -> None:
        self.draining = False  # the process is stopping, so answer now with things as they stand
        self._bot = bot
        self._watchers: dict[str, set[Change]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stop = threading.Event()

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._bot.store.overhear = self._hear
        threading.Thread(target=self._listen, name="waiters", daemon=True).start()

    def drain(self) -> None:
        self.draining = True
        self._stop.set()
        self._wake(None)

    @contextmanager
    def watch(self, request_id: str) -> Iterator[Change]:
        """An event that is set whenever this request, or with ANY each one, may have changed."""
        event = Change()
        self._watchers.setdefault(request_id, set()).add(event)
        try:
            yield event
        finally:
            self._watchers[request_id].discard(event)
            if not self._watchers[request_id]:
                del self._watchers[request_id]

    def _listen(self) -> None:
        while not self._stop.is_set():
            try:
                with self._bot.redis.pubsub() as changes:
                    changes.subscribe(keys.CHANGED)
                    idle = 0
                    while not self._stop.is_set():
                        message = changes.get_message(timeout=1)
                        idle = 0 if message else idle + 1
                        if message is None:
                            # A peer that vanished without a word would otherwise look like a quiet one.
                            if idle % 5 == 0:
                                changes.ping()
                            if idle > 12:
                                break
                        elif message["type"] == "subscribe":
                            self._wake(None)
                        elif message["type"] == "message":
                            self._hear(keys.CHANGED, message["data"])
            except RedisError:
                self._stop.wait(0.2)

    def _hear(self, channel: str, message: str) -> None:
        request_id, _, view = message.partition(" ")
        if channel == keys.CHANGED and (request_id in self._watchers or ANY in self._watchers):
            self._wake(request_id, view or None)

    def _wake(self, request_id: str | None, view: str | None = None) -> None:
        def wake() -> None:
            names = list(self._watchers) if request_id is None else [request_id, ANY]
            for name in names:
                for event in self._watchers.get(name, ()):
                    event.view = view
                    event.set()

        if self._loop is not None:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(wake)
