"""Shares out the files that the process may open, so that waiting calls cannot shut anyone else out."""

import asyncio
import logging
import resource
import socket
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_MOST_FILES = 65536
_SWEEP_SECONDS = 0.25
# A new connection gets longer than a used one, since its client would not try again.
_SWEEPS_BEFORE_FIRST_CALL = 8
_WARN_SECONDS = 60

log = logging.getLogger("handraise.api")


def raise_file_limit() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, _MOST_FILES) if most > 0 else 24576, most))


class Capacity:
    """How many connections there may be, and how many of them may wait."""

    def __init__(self) -> None:
        soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.files = soft if soft > 0 else _MOST_FILES
        share = min(self.files // 8, 256)
        self.connections = self.files - 2 * share  # the rest is for Redis, files and the platforms
        self.shared_waits = self.connections - share
        self.long_polls = self.shared_waits - share // 2
        self._waiting = 0
        self._warned_at = -float(_WARN_SECONDS)

    def admits(self, most: int) -> bool:
        """Whether one more may wait, of a kind that is refused once `most` of any kind do."""
        if self._waiting >= most and time.monotonic() > self._warned_at + _WARN_SECONDS:
            self._warned_at = time.monotonic()
            log.warning(
                "%d connections are waiting, so more are told to ask again. Raise `ulimit -n` above %d.",
                *(self._waiting, self.files),
            )
        return self._waiting < most

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1


class Acceptor:
    """Accepts a connection only when there is room, and makes room by closing idle ones.

    The others queue in the kernel. The event loop's own server would accept them and hang up.
    """

    def __init__(
        self,
        listener: socket.socket,
        room: Capacity,
        protocol: Callable[[], asyncio.Protocol],
        connections: Collection[Any],  # uvicorn's, which are open
    ) -> None:
        self._listener, self._room, self._protocol, self._connections = listener, room, protocol, connections
        self._loop = asyncio.get_running_loop()
        self._arriving: set[asyncio.Task[None]] = set()
        self._idle: dict[tuple[object, object], int] = {}
        self._is_open = False
        self._sweeping: asyncio.TimerHandle | None = None
        self._reopening: asyncio.TimerHandle | None = None
        listener.setblocking(False)
        self._open()

    def close(self) -> None:
        self._shut()
        for timer in (self._sweeping, self._reopening):
            if timer is not None:
                timer.cancel()

    def _open(self) -> None:
        self._is_open = True
        self._loop.add_reader(self._listener.fileno(), self._accept)

    def _shut(self) -> None:
        if self._is_open:
            self._is_open = False
            self._loop.remove_reader(self._listener.fileno())

    def _accept(self) -> None:
        if self._sweeping is None and len(self._connections) > self._room.shared_waits:
            self._sweep()
        # A few at a time, so that a burst of new callers does not hold up the present ones.
        for _ in range(16):
            try:
                if len(self._connections) + len(self._arriving) >= self._room.connections:
                    return self._pause()
                accepted, _ = self._listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return None
            except OSError:  # something else has taken the files
                return self._pause()
            task = self._loop.create_task(self._let_in(accepted))
            self._arriving.add(task)
            task.add_done_callback(self._arriving.discard)
        return None

    def _pause(self) -> None:
        self._shut()
        self._reopening = self._loop.call_later(0.01, self._open)

    async def _let_in(self, accepted: socket.socket) -> None:
        with suppress(OSError):  # it has hung up already
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._loop.connect_accepted_socket(self._protocol, accepted)

    def _sweep(self) -> None:
        """While it is crowded, a connection closes after its present call, or once it has been idle."""
        before, self._idle, self._sweeping = self._idle, {}, None
        if len(self._connections) <= self._room.shared_waits:
            return
        for connection in list(self._connections):
            if not hasattr(connection, "cycle"):  # a take-over's socket
                continue
            call = connection.cycle
            if call is None or call.response_complete:
                sweeps = self._idle[connection, call] = before.get((connection, call), 0) + 1
                if sweeps <= (_SWEEPS_BEFORE_FIRST_CALL if call is None else 1):
                    continue
            connection.shutdown()
        self._sweeping = self._loop.call_later(_SWEEP_SECONDS, self._sweep)
