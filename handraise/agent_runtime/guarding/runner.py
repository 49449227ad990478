"""How a guard waits. Its logic is written once, as plain calls, and only this differs for asyncio."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from handraise.agent_runtime.protocol.decision import Decision

T = TypeVar("T")


def until(condition: Callable[[], T], seconds: float, sleep: Callable[[float], None] = time.sleep) -> T:
    """The first true result of `condition`, or its last once the time is up.

    Applications answer input in their own time and do not say when, so they are polled.
    """
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        sleep(0.08)
    return result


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

    def decision(self, ticket: Any) -> Decision:
        decision: Decision = self.finish(ticket.wait())
        return decision
