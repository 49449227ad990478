"""One call and its reply, through outages."""

import logging
import time
from typing import Any, TypeVar

from handraise.agent_runtime.errors import Unavailable, refusal
from handraise.agent_runtime.protocol.session import Flow, Session, Wait
from handraise.agent_runtime.transports.base import Call, Reply, await_reply, await_reply_async, retry_delay
from handraise.privacy.invisible import one_line
from handraise.util import exact_json

T = TypeVar("T")

log = logging.getLogger("handraise")

FIRST_ATTEMPT_SECONDS = 10
GRACE_SECONDS = 1


def send(session: Session, call: Call, seconds: float | None = None, key: str | None = None) -> Flow[bytes]:
    """Repeat `call` until the service replies, for `seconds` of outage at most."""
    left = session.patience if seconds is None else seconds
    allowed, failures = float(FIRST_ATTEMPT_SECONDS), 0
    while True:
        started, limit = time.monotonic(), max(min(allowed, left), GRACE_SECONDS)
        transport = session.transport
        reply: Reply = yield Wait(transport.send, transport.send_async, (call, limit))
        if not reply.is_outage:
            return body_of(session, reply)
        # Time spent queueing behind calls that were being answered is no outage.
        took = min(time.monotonic() - started, limit)
        if took >= allowed:
            allowed *= 2  # so a long outage leaves few copies in a Redis stream
        left -= took
        if left <= 0:
            raise unavailable(session, reply, key)
        left -= yield from back_off(session, reply, failures, left)
        failures += 1


def fetch(session: Session, call: Call, shape: type[T], key: str | None = None) -> Flow[T]:
    return exact_json.decode((yield from send(session, call, key=key)), shape)


def post(session: Session, call: Call) -> Flow[None]:
    """Send without ever being held up. A prompt refusal is raised; a late one is only logged."""
    background = session.background
    answer = background.post(call)
    if background.is_behind:
        return
    reply: Reply | None = yield Wait(await_reply, await_reply_async, (answer, GRACE_SECONDS))
    if reply is None:
        background.overdue = answer
    else:
        body_of(session, reply)


def body_of(session: Session, reply: Reply) -> bytes:
    session.in_outage = False
    if reply.status >= 400:
        raise refusal(_problem(reply))
    return reply.body


def back_off(session: Session, reply: Reply, failures: int, longest: float) -> Flow[float]:
    if not session.in_outage:
        session.in_outage = True
        log.warning("Handraise at %s is not answering (%s). Trying again.", session.address, _cause(reply))
    seconds = min(longest, retry_delay(failures))
    yield Wait(time.sleep, _sleep, (seconds,))
    return seconds


def unavailable(session: Session, reply: Reply, key: str | None) -> Unavailable:
    rejoin = f" The request may be open or queued: ask with key={key!r} to rejoin it." if key else ""
    return Unavailable(f"Handraise at {session.address} did not answer ({_cause(reply)}).{rejoin}", key)


def _problem(reply: Reply) -> dict[str, Any]:
    return {"status": reply.status, "code": "error", "detail": "", **exact_json.loads(reply.body)}


def _cause(reply: Reply) -> str:
    return one_line(_problem(reply)["detail"]).rstrip(".")


async def _sleep(seconds: float) -> None:
    import asyncio

    await asyncio.sleep(seconds)
