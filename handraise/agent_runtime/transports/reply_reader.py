"""One blocking read of an agent's replies stream, which serves every call and waiter of a client."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from msgspec import Struct

from handraise.agent_runtime.transports.base import READ_AGAIN, Reply, outage, promise, settled
from handraise.model.wire import Opener
from handraise.util import exact_json

BLOCK_SECONDS = 5
_BATCH = 200
_IDLE_SECONDS = 30
_VERSIONS_KEPT = 50_000


class _Head(Struct):
    id: str = ""
    version: int | None = None


class _Expected(NamedTuple):
    number: int
    future: Future[Reply]


class ReplyReader:
    """Reads from the end of the stream until it fails, falls behind or is idle. Then a new one is made."""

    def __init__(self, redis: Any, stream: str, on_error: Callable[[Exception], Reply]) -> None:
        self._redis = redis
        self._stream = stream
        self._on_error = on_error
        self._opener = Opener()
        self.public_key = self._opener.public_key
        newest = redis.xrevrange(stream, count=1)
        self._position: bytes = newest[0][0] if newest else b"0-0"
        self._lock = threading.Lock()
        self._expected: dict[str, _Expected] = {}
        self._watchers: dict[str, dict[Future[Reply], int]] = {}
        # The newest version seen of each request. No later push has been missed for any that is here.
        self._versions: dict[str, int] = {}
        self._sent = 0
        self._last_answered = (0, 0.0)
        self._used_at = time.monotonic()
        self.ended: Reply | None = None
        self.thread = threading.Thread(target=self._read, name="handraise-replies", daemon=True)
        self.thread.start()

    def expect(self, reply_id: str) -> Future[Reply]:
        with self._lock:
            if self.ended is not None:
                return settled(self.ended)
            self._sent += 1
            self._used_at = time.monotonic()
            self._expected[reply_id] = _Expected(self._sent, future := promise())
            return future

    def is_queued(self, reply_id: str, seconds: float) -> bool:
        """Whether the service is still busy answering calls that were sent before this one."""
        expected, (number, at) = self._expected.get(reply_id), self._last_answered
        return expected is not None and 0 < number < expected.number and time.monotonic() - at < seconds

    def settle(self, reply_id: str, reply: Reply) -> None:
        with self._lock:
            expected = self._expected.pop(reply_id, None)
        if expected is not None:
            expected.future.set_result(reply)

    def watch(self, request_id: str, version: int) -> Future[Reply]:
        with self._lock:
            seen = self._versions.get(request_id)
            if self.ended is not None or seen is None or seen > version:
                return settled(READ_AGAIN)
            self._watchers.setdefault(request_id, {})[future := promise()] = version
            return future

    def unwatch(self, request_id: str, future: Future[Reply]) -> None:
        with self._lock:
            watchers = self._watchers.get(request_id, {})
            watchers.pop(future, None)
            if not watchers:
                self._watchers.pop(request_id, None)

    def end(self, reply: Reply) -> None:
        with self._lock:
            self.ended = self.ended or reply
            futures = [each.future for each in self._expected.values()]
            futures += [future for watchers in self._watchers.values() for future in watchers]
            self._expected, self._watchers, self._versions = {}, {}, {}
        for future in futures:
            future.set_result(reply)

    def _read(self) -> None:
        try:
            while self.ended is None:
                found = self._redis.xread({self._stream: self._position}, _BATCH, BLOCK_SECONDS * 1000)
                entries = found[0][1] if found else []
                if len(entries) == _BATCH and self._was_overtaken():
                    self.end(outage("replies were trimmed before they were read"))
                    return
                for self._position, fields in entries:
                    self._take(fields)
                self._end_if_idle()
        except Exception as error:  # whatever it was, no waiter may be left hanging
            self.end(self._on_error(error))

    def _was_overtaken(self) -> bool:
        """Trimming takes the oldest first, so nothing was missed if the last entry read is still there."""
        return not self._redis.xrevrange(self._stream, max=self._position, count=1)

    def _end_if_idle(self) -> None:
        with self._lock:
            if not (self._expected or self._watchers) and time.monotonic() > self._used_at + _IDLE_SECONDS:
                self.ended = self.ended or outage("the connection was idle")

    def _take(self, fields: dict[bytes, bytes]) -> None:
        if b"view" in fields:
            self._note(fields[b"view"])
            return
        if b"hint" in fields:  # with replicas, only a read may tell of a decision
            self._note(fields[b"hint"], whole=False)
            return
        reply_id = fields.get(b"reply", b"").decode()
        expected = self._expected.get(reply_id)
        if expected is None:  # another process of this agent asked
            return
        body = self._opener.open(fields[b"sealed"]) if b"sealed" in fields else fields[b"body"]
        reply = Reply(int(fields[b"status"]), body)
        if reply.status < 400:
            self._note(body)
        self._last_answered = (expected.number, time.monotonic())
        self.settle(reply_id, reply)

    def _note(self, view: bytes, *, whole: bool = True) -> None:
        head = exact_json.decode(view, _Head)
        if head.version is None:
            return
        with self._lock:
            self._versions[head.id] = max(head.version, self._versions.pop(head.id, 0))
            if len(self._versions) > _VERSIONS_KEPT:
                del self._versions[next(iter(self._versions))]
            watchers = self._watchers.get(head.id, {})
            woken = [future for future, version in watchers.items() if version < head.version]
            for future in woken:
                del watchers[future]
        for future in woken:
            future.set_result(Reply(200, view) if whole else READ_AGAIN)
