"""One HTTP connection that serves all of a client's blocked calls, in any thread or event loop."""

import random
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Protocol

import httpx
from msgspec import Struct

from handraise.agent_runtime.transports.base import READ_AGAIN, Call, Reply, outage, promise, retry_delay
from handraise.model.shared_wait import MEDIA_TYPE, Additions, WaitLine
from handraise.util import exact_json, limits

_ANSWER_SECONDS = 5.0
_ARRIVAL_SECONDS = 15.0
_IDLE_SECONDS = 10.0
_SETTLED_SECONDS = 5.0  # a connection that lasted this long has ended a run of failures
# After this many failures to open while plain reads work, each wait is a long poll for a time.
_TRIES, _TRIES_ONCE_PROVEN = 2, 8
_UNUSABLE_SECONDS = 600.0


class Service(Protocol):
    def open_wait(self, body: bytes) -> httpx.Response:
        """The answer, still unread."""

    def add_to_wait(self, name: str, body: bytes) -> Reply: ...

    def send(self, call: Call, seconds: float) -> Reply: ...


class _Head(Struct):
    version: int


class _Connection:
    name = ""
    has_addition = False  # the last one has arrived
    has_ended = False
    sock: socket.socket | None = None


class SharedWait:
    """One thread opens the connection and adds to it, and another reads it. Both end when it is idle."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._state = threading.Condition()
        self._waiters: dict[str, dict[Future[Reply], int]] = {}
        self._unsent: dict[str, None] = {}
        self._connection = _Connection()
        self._is_running = self._is_closed = self._in_outage = False
        self._unusable_until = 0.0
        self._tries_left = _TRIES

    def __len__(self) -> int:
        return len(self._waiters)

    @property
    def is_usable(self) -> bool:
        return time.monotonic() >= self._unusable_until

    @contextmanager
    def watch(self, request_id: str, version: int) -> Iterator[Future[Reply]]:
        future = promise()
        with self._state:
            self._waiters.setdefault(request_id, {})[future] = version
            self._unsent[request_id] = None
            self._state.notify()
            if not self._is_running:
                threading.Thread(target=self._keep_open, name="handraise-waits", daemon=True).start()
                self._is_running = True
        try:
            yield future
        finally:
            if not future.done():
                with self._state:
                    waiters = self._waiters.get(request_id, {})
                    waiters.pop(future, None)
                    if not waiters:
                        self._waiters.pop(request_id, None)

    def close(self) -> None:
        self._is_closed = True
        self._end(self._connection)

    def _keep_open(self) -> None:
        failures = 0
        while self._is_needed():
            started = time.monotonic()
            try:
                if has_opened := self._open():
                    self._keep_adding(self._connection)
                else:
                    self._find_out_why()
            except Exception as error:  # whatever it was, no waiter may be left hanging
                has_opened = False
                self._wake(outage(error))
            self._end(self._connection)
            if has_opened and time.monotonic() > started + _SETTLED_SECONDS:
                failures = 0
                continue
            with self._state:
                pause = retry_delay(failures)
                self._state.wait_for(lambda: self._is_closed or not self.is_usable, pause)
            failures += 1

    def _is_needed(self) -> bool:
        with self._state:
            if self._is_closed or not self.is_usable:
                self._wake(READ_AGAIN)
            self._is_running = bool(self._waiters)
            return self._is_running

    def _open(self) -> bool:
        with self._state:
            connection = self._connection = _Connection()
            # A service without room takes only the first lot, so each must get its turn.
            self._unsent = dict.fromkeys(random.sample(list(self._waiters), len(self._waiters)))
            arguments = connection, self._take_unsent()
            threading.Thread(target=self._read, args=arguments, name="handraise-waits", daemon=True).start()
            self._state.wait_for(lambda: connection.name or connection.has_ended, _ANSWER_SECONDS)
        if connection.name:
            self._tries_left = _TRIES_ONCE_PROVEN
            if self._in_outage:
                self._in_outage = False
                self._wake(READ_AGAIN, 1)  # so the session learns that it is over
        return bool(connection.name)

    def _find_out_why(self) -> None:
        with self._state:
            request_id = next(iter(self._waiters), None)
        if request_id is None or self._is_closed:
            return
        reply = self._service.send(Call("read", request_id), _ANSWER_SECONDS)
        if reply.is_outage:
            self._in_outage = True
            self._wake(reply, 1)  # it tells the program; the rest need not stir
        elif reply.status not in (200, 404):
            self._wake(reply)
        else:
            # An earlier version of the service, or a proxy that holds an answer back until it is whole.
            self._tries_left -= 1
            if self._tries_left <= 0:
                self._unusable_until = time.monotonic() + _UNUSABLE_SECONDS

    def _keep_adding(self, connection: _Connection) -> None:
        """Until the connection ends, fails or is idle."""
        while True:
            with self._state:
                self._state.wait_for(lambda: self._unsent or connection.has_ended, _IDLE_SECONDS)
                if connection.has_ended or not (self._unsent or self._waiters):
                    return
                if not self._unsent:
                    continue
                body, connection.has_addition = self._take_unsent(), False
            if self._service.add_to_wait(connection.name, body).status != 200:
                return
            with self._state:
                # Between two services it travels as a hint, which can be missed.
                if not self._state.wait_for(
                    lambda: connection.has_addition or connection.has_ended, _ARRIVAL_SECONDS
                ):
                    return

    def _take_unsent(self) -> bytes:
        taken = list(islice(self._unsent, limits.WAITS_PER_CALL))
        for each in taken:
            del self._unsent[each]
        after = {each: min(self._waiters[each].values()) for each in taken if each in self._waiters}
        return exact_json.encode(Additions(after))

    def _read(self, connection: _Connection, body: bytes) -> None:
        # Whatever ends it, the other thread opens another, or finds out why it cannot.
        with suppress(Exception), closing(self._service.open_wait(body)) as answer:
            try:
                with self._state:
                    connection.sock = answer.extensions["network_stream"].get_extra_info("socket")
                if answer.headers["content-type"].startswith(MEDIA_TYPE) and not connection.has_ended:
                    for line in _lines(answer):
                        self._take(connection, exact_json.decode(line, WaitLine))
            finally:
                with self._state:
                    connection.sock = None
        self._end(connection)

    def _take(self, connection: _Connection, line: WaitLine) -> None:
        with self._state:
            if line.id is None:
                if line.wait or line.added is not None:
                    connection.name = connection.name or line.wait
                    connection.has_addition |= line.added is not None
                    self._state.notify()
                return
            reply = Reply(line.status, bytes(line.body or b""))
            told = exact_json.decode(reply.body, _Head).version if reply.status == 200 else None
            waiters = self._waiters.pop(line.id, {})
        for future, version in waiters.items():
            # Either the line was overtaken, or the service has gone back in time.
            future.set_result(READ_AGAIN if told is not None and told < version else reply)

    def _wake(self, reply: Reply, most: int | None = None) -> None:
        with self._state:
            for request_id in list(islice(self._waiters, most)):
                for future in self._waiters.pop(request_id):
                    future.set_result(reply)

    def _end(self, connection: _Connection) -> None:
        with self._state:
            connection.has_ended = True
            self._state.notify()
            if connection.sock is not None:
                # Closing it would not end the read. Not TLS's own method, which is not for another thread.
                with suppress(OSError):
                    socket.socket.shutdown(connection.sock, socket.SHUT_RDWR)


def _lines(answer: httpx.Response) -> Iterator[bytes]:
    """httpx's own would also split at U+2028 and the like, which JSON leaves as they are."""
    begun: list[bytes] = []
    for chunk in answer.iter_bytes():
        *whole, rest = chunk.split(b"\n")
        for line in whole:
            yield b"".join((*begun, line))
            begun.clear()
        begun.append(rest)
