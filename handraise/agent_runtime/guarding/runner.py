"""How a guard waits. Its logic is written once, as plain calls, and only this differs for asyncio."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.session import Flow, run

T = TypeVar("T")


def until(condition: Callable[[], T], seconds: float, sleep: Callable[[float], None] = time.sleep) -> T:
    """The first true result of `condition`, or its last once the time is up.

    Applications answer input in their own time and do not say when, so they are polled.
    """
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        sleep(0.08)
    return result


class Signal:
    """Any thread sets it, and the guard waits for it."""

    def __init__(self) -> None:
        self._event = threading.Event()

    def set(self) -> None:
        self._event.set()

    def wait(self, seconds: float) -> None:
        if self._event.wait(seconds):
            self._event.clear()


class Runner:
    """For blocking code."""

    def finish(self, call: Any) -> Any:
        """The result of a call to the client, to Playwright or to the user's function."""
        return call

    def enter(self, block: Any) -> AbstractContextManager[Any]:
        return block  # type: ignore[no-any-return]

    def compute(self, work: Callable[[], T]) -> T:
        return work()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def run(self, flow: Flow[T]) -> T:
        return run(flow)

    def signal(self) -> Signal:
        return Signal()

    def follow(self, ticket: Any) -> Any:
        """A future of the decision, for a caller that has work to do meanwhile."""
        answer: Future[Decision] = Future()
        answer.set_running_or_notify_cancel()

        def wait() -> None:
            try:
                answer.set_result(ticket.wait())
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=contextvars.copy_context().run, args=(wait,), daemon=True).start()
        return answer

    def decision(self, ticket: Any) -> Decision:
        decision: Decision = self.finish(ticket.wait())
        return decision
