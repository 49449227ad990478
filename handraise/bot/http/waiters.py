"""One Redis subscription wakes all of this process's waiting calls."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis import RedisError

from handraise.bot.bot import Bot
from handraise.store import keys
from handraise.store.connection import connect_async
from handraise.store.convoy import give_way

ANY = "*"
_PING_SECONDS = 5


class Wake(asyncio.Event):
    view: str | None = None  # what the request's agent would now read, if the wake-up brought it


class Waiters:
    """A wake-up can be missed, so a waiter reads the stored case first, and after each reconnect."""

    def __init__(self, bot: Bot) -> None:
        self.draining = False  # the process is stopping, so answer now with things as they stand
        self._bot = bot
        self._watchers: dict[str, set[Wake]] = {}

    def start(self) -> None:
        self._loop, self._thread = asyncio.get_running_loop(), threading.current_thread()
        self._bot.store.overhear = self._overhear
        self._listening = asyncio.create_task(self._listen())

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

    async def _listen(self) -> None:
        client = connect_async(self._bot.redis_url)  # kept, since Sentinel's connections hold it only weakly
        connection = client.connection_pool.make_connection()
        while True:
            try:
                with suppress(RedisError, OSError):
                    async with asyncio.timeout(2 * _PING_SECONDS):
                        await connection.connect()
                        await connection.send_command("SUBSCRIBE", keys.CHANGED)
                        await connection.read_response()
                    self._wake(None)
                    await self._hear_until_silence(connection)
            finally:
                await connection.disconnect(nowait=True)
            await asyncio.sleep(0.2)

    async def _hear_until_silence(self, connection: Any) -> None:
        heard = True
        while heard:
            heard = False
            # Without it, a peer that vanished without a word would look like a quiet one.
            await connection.send_command("PING")
            with suppress(TimeoutError):
                async with asyncio.timeout(_PING_SECONDS):
                    while True:
                        kind, *rest = await connection.read_response(disconnect_on_error=False)
                        heard = True
                        if kind == "message":
                            self._hear(rest[1])

    def _overhear(self, channel: str, message: str) -> None:
        if channel != keys.CHANGED:
            return
        if threading.current_thread() is self._thread:
            self._hear(message)
            # The blocked agent gets its answer before the person gets their receipt.
            if message.partition(" ")[0] in self._watchers:
                give_way()
        else:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._hear, message)

    def _hear(self, message: str) -> None:
        request_id, _, view = message.partition(" ")
        self._wake(request_id, view or None)

    def _wake(self, request_id: str | None, view: str | None = None) -> None:
        for name in list(self._watchers) if request_id is None else [request_id, ANY]:
            for event in self._watchers.get(name, ()):
                event.view = view
                event.set()
