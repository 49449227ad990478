"""Runs short pieces of synchronous work on an event loop, and sends their Redis commands together.

A thread for each would spend more on passing the interpreter lock around than on the work. Here each
piece runs in a greenlet until it needs Redis; then all their commands make one round trip, and one fsync.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

import hiredis
import redis
from greenlet import getcurrent, greenlet

from handraise.store.redis.connection import connect_async

T = TypeVar("T")
AnyText = TypeVar("AnyText", bound=str | bytes)

_REPLY_SECONDS = 10
_READS = frozenset(("GET", "MGET", "LRANGE", "ZCARD", "ZRANGE"))
# Work grows with what it reads, and the loop serves nobody else meanwhile.
MOST_BYTES = 8 * 1024


class WouldBlock(BaseException):
    """The work needs something slow. It has written nothing, so run it again in a thread of its own."""


class _Command(NamedTuple):
    args: tuple[Any, ...]
    options: dict[str, Any]


class _Wait(NamedTuple):
    until: Awaitable[Any]


class _Runner(greenlet):
    """Takes one piece after another, since a new greenlet costs as much as a piece does."""

    has_written = False

    def __init__(self, carry: Callable[[_Command], Awaitable[Any]]) -> None:
        super().__init__()
        self.carry = carry

    def run(self, work: Callable[[], Any]) -> None:
        while True:
            self.has_written = False
            work = self.back(work())

    def back(self, value: Any) -> Any:
        assert self.parent is not None
        return self.parent.switch(value)


def is_pipelined() -> bool:
    return isinstance(getcurrent(), _Runner)


def leave_pipeline() -> None:
    """Comes before anything slow."""
    runner = getcurrent()
    if isinstance(runner, _Runner) and not runner.has_written:
        raise WouldBlock


def weigh(stored: AnyText) -> AnyText:
    """Comes before the decoding of a value that may be large."""
    if len(stored) > MOST_BYTES:
        leave_pipeline()
    return stored


class PipelinedRedis(redis.Redis):
    """Inside `Pipeliner.run`, its commands share a round trip. Elsewhere it is a plain client."""

    def execute_command(self, *args: Any, **options: Any) -> Any:
        runner = getcurrent()
        if isinstance(runner, _Runner):
            runner.has_written |= args[0] not in _READS
            return runner.back(_Wait(runner.carry(_Command(args, options))))
        return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]


class Pipeliner:
    def __init__(self, url: str) -> None:
        self._client = connect_async(url)
        self._connection = self._client.connection_pool.make_connection()
        self._idle: list[_Runner] = []
        self._waiting: list[tuple[_Command, bytes, asyncio.Future[Any]]] = []
        self._sending: asyncio.Task[None] | None = None

    async def run(self, work: Callable[[], T]) -> T:
        runner = self._idle.pop() if self._idle else _Runner(self._carry)
        value = runner.switch(work)
        while isinstance(value, _Wait):
            try:
                reply = await value.until
            except BaseException as error:
                value = runner.throw(error)
            else:
                value = runner.switch(reply)
        if len(self._idle) < 64:
            self._idle.append(runner)
        result: T = value
        return result

    async def close(self) -> None:
        await self._connection.disconnect(nowait=True)

    def _carry(self, command: _Command) -> "asyncio.Future[Any]":
        reply: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        name, *rest = command.args
        self._waiting.append((command, hiredis.pack_command((*name.split(), *rest)), reply))
        if self._sending is None:
            self._sending = asyncio.create_task(self._send_all())
        return reply

    async def _send_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                await self._send(batch)
            except Exception as error:
                await self.close()
                for _, _, reply in batch:
                    _settle(reply, error)
        self._sending = None

    async def _send(self, batch: list[tuple[_Command, bytes, "asyncio.Future[Any]"]]) -> None:
        connection = self._connection
        try:
            async with asyncio.timeout(_REPLY_SECONDS):
                await self._client.connection_pool.ensure_connection(connection)
                await connection.send_packed_command(b"".join(packed for _, packed, _ in batch))
                for (args, options), _, reply in batch:
                    try:
                        _settle(reply, await self._client.parse_response(connection, args[0], **options))
                    except redis.ResponseError as error:
                        _settle(reply, error)
        except TimeoutError:
            raise redis.TimeoutError(f"Redis did not answer within {_REPLY_SECONDS} s") from None


def _settle(reply: "asyncio.Future[Any]", value: Any) -> None:
    if not reply.done():
        (reply.set_exception if isinstance(value, Exception) else reply.set_result)(value)
