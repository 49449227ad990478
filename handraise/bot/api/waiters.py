"""One Redis subscription wakes all of this process's waiting calls."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import RedisError

from handraise.bot.bot import Bot
from handraise.store import keys

ANY = "*"

log = logging.getLogger("handraise.api")


class Waiters:
    """A wake-up is only a hint: the waiter reads the stored case."""

    def __init__(self, bot: Bot) -> None:
        self.draining = False  # the process is stopping, so answer now with things as they stand
        self._bot = bot
        self._watchers: dict[str, set[asyncio.Event]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stop = threading.Event()

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, name="waiters", daemon=True).start()

    def drain(self) -> None:
        self.draining = True
        self._stop.set()
        self._wake(None)

    @contextmanager
    def watch(self, request_id: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever this request, or with ANY each one, may have changed."""
        event = asyncio.Event()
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
                        elif message["type"] == "message" and (
                            message["data"] in self._watchers or ANY in self._watchers
                        ):
                            self._wake(message["data"])
            except RedisError:
                self._stop.wait(0.2)

    def _wake(self, request_id: str | None) -> None:
        def wake() -> None:
            names = list(self._watchers) if request_id is None else [request_id, ANY]
            for name in names:
                for event in self._watchers.get(name, ()):
                    event.set()

        if self._loop is not None:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(wake)
