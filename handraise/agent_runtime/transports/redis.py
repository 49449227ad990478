"""Calls straight into Redis: XADD to the agent's own intake stream, XREAD of its own replies."""

import asyncio
import secrets
import threading
from concurrent.futures import Future
from typing import Any, NamedTuple

from redis import RedisError
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError
from redis.retry import Retry

from handraise.agent_runtime.errors import invalid
from handraise.agent_runtime.transports.base import (
    READ_AGAIN,
    RECHECK_SECONDS,
    Call,
    Reply,
    await_reply,
    await_reply_async,
    outage,
    problem_reply,
    settled,
)
from handraise.agent_runtime.transports.reply_reader import BLOCK_SECONDS, ReplyReader
from handraise.model import streams
from handraise.model.wire import FORMAT, Envelope
from handraise.store.redis.connection import from_url
from handraise.util import exact_json
from handraise.util.problem import Problem

_SILENCE = outage("Redis took the call, but no bot has replied; check that it runs and knows this agent")
# Worth doing only while the caller waits. A claim taken later would block an action that never ran.
_PERISHABLE = ("read", "list", "claim", "read_task", "read_plan", "list_denied")


class _Attempt(NamedTuple):
    id: str
    future: Future[Reply]
    reader: ReplyReader | None

    def is_queued(self, seconds: float) -> bool:
        return self.reader is not None and self.reader.is_queued(self.id, seconds)

    def give_up(self) -> Reply:
        if self.reader is not None:
            self.reader.settle(self.id, _SILENCE)
        return self.future.result()


class RedisTransport:
    def __init__(self, url: str, agent: str) -> None:
        self._agent = agent
        try:
            self._redis: Any = from_url(
                url,
                protocol=2,
                socket_connect_timeout=5,
                socket_timeout=BLOCK_SECONDS + 10,
                retry=Retry(NoBackoff(), 0),
                max_connections=2**16,
            )
        except ValueError as error:
            raise invalid(f"HANDRAISE_URL (or url=) is not a Redis URL: {error}") from None
        self._lock = threading.Lock()
        self._reader: ReplyReader | None = None

    def send(self, call: Call, seconds: float) -> Reply:
        attempt = self._begin(call, seconds)
        try:
            while await_reply(attempt.future, seconds) is None and attempt.is_queued(seconds):
                pass
        finally:
            reply = attempt.give_up()
        return reply

    async def send_async(self, call: Call, seconds: float) -> Reply:
        attempt = await asyncio.to_thread(self._begin, call, seconds)
        try:
            while await await_reply_async(attempt.future, seconds) is None and attempt.is_queued(seconds):
                pass
        finally:
            reply = attempt.give_up()
        return reply

    def hand_over(self, call: Call) -> Future[Reply]:
        return self._begin(call, None).future

    def watch(self, request_id: str, version: int, seconds: float) -> Reply:
        if (reader := self._reader) is None:
            return READ_AGAIN
        future = reader.watch(request_id, version)
        try:
            return await_reply(future, min(seconds, RECHECK_SECONDS)) or READ_AGAIN
        finally:
            reader.unwatch(request_id, future)

    async def watch_async(self, request_id: str, version: int, seconds: float) -> Reply:
        if (reader := self._reader) is None:
            return READ_AGAIN
        future = reader.watch(request_id, version)
        try:
            return await await_reply_async(future, min(seconds, RECHECK_SECONDS)) or READ_AGAIN
        finally:
            reader.unwatch(request_id, future)

    def close(self) -> None:
        if reader := self._reader:
            reader.end(outage("the client was closed"))
        self._redis.connection_pool.disconnect()
        if reader:
            reader.thread.join(1)

    async def close_async(self) -> None:
        """Nothing here belongs to an event loop."""

    def _begin(self, call: Call, seconds: float | None) -> _Attempt:
        # Each attempt has its own id: an older attempt's reply may predate a push that was missed.
        reply_id = secrets.token_hex(12)
        try:
            reader = self._live_reader()
        except RedisError as error:
            return _Attempt(reply_id, settled(self._failure(error)), None)
        envelope = Envelope(
            FORMAT,
            reply_id,
            call.op,
            call.target,
            once=call.id if call.op == "update_task" else None,
            ttl=seconds if call.op in _PERISHABLE else None,
            seal_to=reader.public_key if call.op in ("submit", "read") else None,
        )
        future = reader.expect(reply_id)
        try:
            self._redis.xadd(
                streams.intake(self._agent), {"call": exact_json.encode(envelope), "body": call.body}
            )
        except RedisError as error:
            reader.settle(reply_id, self._failure(error))
        return _Attempt(reply_id, future, reader)

    def _live_reader(self) -> ReplyReader:
        with self._lock:
            if self._reader is None or self._reader.ended is not None:
                self._reader = ReplyReader(self._redis, streams.replies(self._agent), self._failure)
            return self._reader

    def _failure(self, error: Exception) -> Reply:
        if isinstance(error, AuthenticationError):
            detail = "Redis refused the user name or password in HANDRAISE_URL."
            return problem_reply(Problem(401, "unauthenticated", detail))
        if isinstance(error, NoPermissionError):
            detail = (
                f"This Redis user lacks the ACL of the agent {self._agent!r}."
                " See docs/reference/redis-transport.md."
            )
            return problem_reply(Problem(403, "forbidden", detail))
        return outage(error)
