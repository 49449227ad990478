"""What carries a call to the service. A transport moves bytes; it neither retries nor raises."""

import random
import secrets
import threading
import time
from concurrent.futures import Future
from typing import Protocol

from msgspec import Struct, field

from handraise.model.wire import Operation
from handraise.util import exact_json
from handraise.util.problem import Problem


class Call(Struct, frozen=True):
    op: Operation
    target: str = ""
    body: bytes = b""
    id: str = field(default_factory=lambda: secrets.token_hex(12))


class Reply(Struct, frozen=True):
    """An HTTP status and a JSON body, on either transport."""

    status: int
    body: bytes = b""

    @property
    def is_outage(self) -> bool:
        return self.status >= 500


# A watch that has no view to give: the caller reads the stored one.
READ_AGAIN = Reply(204)
# Pushes are only hints, so a watch that has nothing else to go by ends after this long.
RECHECK_SECONDS = 300
_SIGNAL_SECONDS = 0.5


def problem_reply(problem: Problem) -> Reply:
    return Reply(problem.status, exact_json.encode(problem.document()))


def outage(reason: object) -> Reply:
    return problem_reply(Problem(503, "unavailable", str(reason) or type(reason).__name__))


def settled(reply: Reply) -> Future[Reply]:
    future: Future[Reply] = Future()
    future.set_result(reply)
    return future


def promise() -> Future[Reply]:
    """A future that no waiter can cancel under the thread that will settle it."""
    future: Future[Reply] = Future()
    future.set_running_or_notify_cancel()
    return future


def await_reply(future: Future[Reply], seconds: float) -> Reply | None:
    # Python handles a signal only once the main thread wakes, and one that reaches another thread wakes none.
    end, is_main = time.monotonic() + seconds, threading.current_thread() is threading.main_thread()
    while True:
        left = end - time.monotonic()
        try:
            return future.result(min(left, _SIGNAL_SECONDS) if is_main else left)
        except TimeoutError:
            if time.monotonic() >= end:
                return None


async def await_reply_async(future: Future[Reply], seconds: float) -> Reply | None:
    import asyncio

    try:
        async with asyncio.timeout(seconds):
            return await asyncio.wrap_future(future)
    except TimeoutError:
        return None


class Transport(Protocol):
    def send(self, call: Call, seconds: float) -> Reply:
        """One attempt, given up after `seconds` of silence."""

    async def send_async(self, call: Call, seconds: float) -> Reply: ...

    def hand_over(self, call: Call) -> Future[Reply]:
        """Return as soon as the call would outlive this process, or the attempt has failed."""

    def watch(self, request_id: str, version: int, seconds: float) -> Reply:
        """The request once it is newer than `version`, or else as it is, or READ_AGAIN.

        It returns within `seconds`, which may be infinite, or after one more attempt to read.
        """

    async def watch_async(self, request_id: str, version: int, seconds: float) -> Reply: ...

    def close(self) -> None: ...

    async def close_async(self) -> None: ...


def retry_delay(failures: int) -> float:
    """Seconds until the next attempt. Jittered, so that the agents of one outage do not return at once."""
    return float(0.1 * 2 ** min(failures, 5) * random.uniform(0.5, 1))
