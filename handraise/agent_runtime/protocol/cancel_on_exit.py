"""Withdraws a request when the only caller that could act on its answer goes away."""

import atexit
import logging
import os
import signal
import threading
import time
from concurrent.futures import Future
from types import FrameType
from typing import Self

from handraise.agent_runtime.errors import Refused, Unavailable
from handraise.agent_runtime.protocol import exchange
from handraise.agent_runtime.protocol.background import FLUSH_SECONDS
from handraise.agent_runtime.protocol.session import Session, run
from handraise.agent_runtime.transports.base import Call, Reply
from handraise.model.wire import Withdrawal
from handraise.util import exact_json

log = logging.getLogger("handraise")

_ENDINGS = [each for each in signal.Signals if each.name[3:] in ("TERM", "HUP", "INT", "QUIT", "BREAK")]
_REASON = exact_json.encode(Withdrawal("The agent stopped waiting."))
_attended: set["CancelOnExit"] = set()


class CancelOnExit:
    """If an exception leaves this block, or the process ends inside it, the request is withdrawn."""

    def __init__(self, session: Session, request: str | Call) -> None:
        self._session = session
        self.request = request  # its id; until the service has given one, the call that submits it

    def __enter__(self) -> Self:
        catch_endings()
        _attended.add(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Unavailable hands the caller a key to rejoin with, and Refused means that there is nothing to reach.
        if error is None or isinstance(error, Unavailable | Refused):
            _attended.discard(self)
        elif self in _attended:
            self._withdraw_in_background()

    def end(self) -> None:
        """The request has closed, so whatever happens later in the block leaves it alone."""
        _attended.discard(self)

    def _withdraw_in_background(self) -> None:
        if isinstance(self.request, Call):
            self._session.background.post(self.request).add_done_callback(self._found)
        else:
            self._session.background.post(Call("cancel", self.request, _REASON))
            _attended.discard(self)

    def _found(self, answer: Future[Reply]) -> None:
        if self._learn_id(answer.result()):
            self._withdraw_in_background()
        else:
            _attended.discard(self)

    def _learn_id(self, reply: Reply) -> bool:
        """A submit that was cut off may have arrived. Repeated, it rejoins by its key and gives the id."""
        if reply.status < 400:
            self.request = exact_json.loads(reply.body)["id"]
        return reply.status < 400

    def withdraw_now(self, seconds: float) -> None:
        """Through a brief outage too, such as a kept connection that the service has just closed."""
        try:
            if isinstance(call := self.request, Call):
                self.request = exact_json.loads(run(exchange.send(self._session, call, seconds)))["id"]
            run(exchange.send(self._session, Call("cancel", str(self.request), _REASON), seconds))
        except Unavailable:
            log.warning("A request could not be withdrawn: Handraise did not answer.")
        except Refused:
            pass  # It never opened, or has closed.


def catch_endings() -> None:
    """Only signals that would kill the process on the spot. A program's own handler stays in charge."""
    if threading.current_thread() is threading.main_thread():
        for ending in _ENDINGS:
            if signal.getsignal(ending) is signal.SIG_DFL:
                signal.signal(ending, _end)


def _end(number: int, frame: FrameType | None) -> None:
    if signal.getsignal(number) is not _end:
        return  # called by a handler that took this one's place, and that decides whether the process ends
    signal.signal(number, signal.SIG_DFL)
    if _attended:
        # In a thread, because the interrupted code may hold a lock that sending needs.
        thread = threading.Thread(target=_withdraw_all, daemon=True)
        thread.start()
        thread.join(FLUSH_SECONDS)
    signal.raise_signal(number)


@atexit.register
def _withdraw_all() -> None:
    deadline = time.monotonic() + FLUSH_SECONDS
    while _attended and (left := deadline - time.monotonic()) > 0:
        _attended.pop().withdraw_now(left)


def _start_afresh() -> None:
    _attended.clear()
    for ending in _ENDINGS:
        if signal.getsignal(ending) is _end:
            signal.signal(ending, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
