"""Delivers, in order and in the background, the calls that must never hold an agent up."""

import atexit
import logging
import threading
import time
from collections import deque
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from handraise.agent_runtime.transports.base import Call, Reply, Transport, promise
from handraise.privacy.invisible import one_line
from handraise.util import exact_json

log = logging.getLogger("handraise")

BACKLOG = 10_000
GIVE_UP_SECONDS = 3600
FLUSH_SECONDS = 5
_RETRY_SECONDS = 1


class _Parcel(NamedTuple):
    call: Call
    answer: Future[Reply]
    posted_at: float
    not_before: float = 0


class Background:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.overdue: Future[Reply] | None = None  # a call whose sender stopped waiting for its reply
        self._parcels: deque[_Parcel] = deque()
        self._lock = threading.RLock()
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()

    @property
    def is_behind(self) -> bool:
        return self.overdue is not None and not self.overdue.done()

    def post(self, call: Call) -> Future[Reply]:
        parcel = _Parcel(call, promise(), time.monotonic())
        if len(self._parcels) >= BACKLOG:
            log.warning("Dropped a %s call: %d are already waiting for Handraise.", call.op, BACKLOG)
        else:
            self._add(parcel)
        return parcel.answer

    def close(self) -> None:
        if thread := self._thread:
            thread.join(FLUSH_SECONDS)
        self._closed.set()
        atexit.unregister(self.close)
        if self._parcels:
            log.warning("%d notices or reports never reached Handraise.", len(self._parcels))

    def _add(self, parcel: _Parcel) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            self._parcels.append(parcel)
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._deliver, name="handraise-background", daemon=True
                )
                self._thread.start()
                atexit.register(self.close)

    def _deliver(self) -> None:
        while not self._closed.is_set():
            with self._lock:
                if not self._parcels:
                    self._thread = None
                    atexit.unregister(self.close)
                    return
                parcel = self._parcels[0]
            self._closed.wait(max(parcel.not_before - time.monotonic(), 0))
            attempt = self.transport.hand_over(parcel.call)
            if attempt.done() and _try_again(parcel, attempt.result()):
                self._closed.wait(_RETRY_SECONDS)
            else:
                self._parcels.popleft()
                attempt.add_done_callback(partial(self._settle, parcel))

    def _settle(self, parcel: _Parcel, attempt: Future[Reply]) -> None:
        reply = attempt.result()
        if _try_again(parcel, reply):
            self._add(parcel._replace(not_before=time.monotonic() + _RETRY_SECONDS))
            return
        if reply.status >= 400:
            detail = exact_json.loads(reply.body).get("detail", "")
            log.warning("Handraise did not take a %s call: %s", parcel.call.op, one_line(detail))
        parcel.answer.set_result(reply)


def _try_again(parcel: _Parcel, reply: Reply) -> bool:
    return reply.is_outage and time.monotonic() < parcel.posted_at + GIVE_UP_SECONDS
