"""Keeps a platform's WebSocket open.

Each SDK has a loop for this, and each has its own idea of proxies: Feishu's takes none, and Slack's no
exceptions. So the SDKs read and write the frames, and this one loop connects.
"""

import asyncio
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from handraise.connectors.base import DeliveryError
from handraise.util.proxies import proxy_for

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 30.0
_STEADY_SECONDS = 30.0
# A platform warns this long before it ends a connection, and may still use it meanwhile.
_OVERLAP_SECONDS = 10.0
_FRAME_BYTES = 16 * 1024 * 1024


class Socket(ABC):
    platform: str
    # Between tries that got an address and then no lasting connection. Each costs a call.
    longest_pause = _LONGEST_PAUSE

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    @abstractmethod
    def address(self) -> str:
        """Asks the platform where to connect. The URL is a credential. Raises DeliveryError."""

    @abstractmethod
    async def answer(self, connection: ClientConnection, frame: str | bytes) -> bool:
        """Deals with one frame. True if the platform asks for a new connection."""

    async def beat(self, connection: ClientConnection) -> None:
        """Runs beside each connection, for a platform that wants more than WebSocket's own pings."""
        return

    def hold(self, stop: threading.Event | None = None) -> None:
        """Returns at `stop`. Raises DeliveryError if the platform refuses the credentials."""

        async def until_stopped() -> None:
            holding = asyncio.create_task(self._reconnect())
            while not (stop and stop.is_set()):
                if (await asyncio.wait([holding], timeout=0.5))[0]:
                    holding.result()

        asyncio.run(until_stopped())

    async def _reconnect(self) -> None:
        pause = 0.0
        while True:
            began, longest = time.monotonic(), self.longest_pause
            try:
                connection = await _connect(await asyncio.to_thread(self.address))
            except DeliveryError as error:
                if not error.retryable:
                    raise
                longest = _LONGEST_PAUSE
                pause = max(pause, error.retry_after or 0)
                log.warning("No socket to %s: %s", self.platform, error)
            except (OSError, WebSocketException) as error:
                log.warning(
                    "No socket to %s: %s. Check the firewall and the proxy.", self.platform, _why(error)
                )
            else:
                over = asyncio.Event()
                self._start(self._read(connection, over))
                await over.wait()
                if time.monotonic() - began > _STEADY_SECONDS:
                    pause = 0.0
            await asyncio.sleep(min(pause, longest))
            pause = min(max(2 * pause, 0.5), longest)

    async def _read(self, connection: ClientConnection, over: asyncio.Event) -> None:
        async def answer(frame: str | bytes) -> None:
            if await self.answer(connection, frame):
                over.set()
                await asyncio.sleep(_OVERLAP_SECONDS)
                await connection.close()

        beating = self._start(self.beat(connection))
        try:
            async with connection:
                async for frame in connection:
                    self._start(answer(frame))
        finally:
            beating.cancel()
            over.set()

    def _start(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        def ended(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            try:
                with suppress(asyncio.CancelledError, ConnectionClosed):
                    task.result()
            except Exception:
                log.exception("A frame from %s could not be handled", self.platform)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)
        return task


async def _connect(url: str) -> ClientConnection:
    proxy = proxy_for(url)
    # As over HTTP, a SOCKS proxy resolves the name.
    proxy = proxy and proxy.replace("socks5://", "socks5h://", 1)
    return await connect(url, proxy=proxy, max_size=_FRAME_BYTES, close_timeout=2)


def _why(error: Exception) -> str:
    """Not the error's own text, which can hold the URL or the proxy's password."""
    if isinstance(error, InvalidStatus):
        # Feishu gives its reason in a header.
        return f"HTTP {error.response.status_code} {error.response.headers.get('handshake-msg', '')}".strip()
    return type(error).__name__
