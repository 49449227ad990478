"""Waiting, with each of Playwright's two APIs."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from greenlet import getcurrent, greenlet

from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.runner import Runner, Signal
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.session import Flow, run_async

P = ParamSpec("P")
T = TypeVar("T")

CLOSED = "The page was closed before the answer came, so the request was withdrawn."


class PageRunner(Runner):
    """The sync API handles events, the allow-list's too, only during a call. So waiting is made of calls."""

    def __init__(self, page: Any) -> None:
        self.page = page

    def handler(self, function: Callable[..., None]) -> Callable[..., Any]:
        return function

    def sleep(self, seconds: float) -> None:
        self.finish(self.page.wait_for_timeout(seconds * 1000))

    def decision(self, ticket: Any) -> Decision:
        answer: Future[Decision] = self.follow(ticket)
        while not wait([answer], 0.1).done:
            self.handle_events()
        return answer.result()

    def handle_events(self) -> None:
        try:
            self.sleep(0)
        except Exception as error:
            raise GuiError(CLOSED) from error


class _AsyncSignal(Signal):
    def __init__(self, runner: Runner) -> None:
        self._runner, self._loop, self._flag = runner, asyncio.get_running_loop(), asyncio.Event()

    def set(self) -> None:
        with suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._flag.set)

    def wait(self, seconds: float) -> None:
        timer = self._loop.call_later(seconds, self._flag.set)
        self._runner.finish(self._flag.wait())
        timer.cancel()
        self._flag.clear()


class AsyncPageRunner(PageRunner):
    """For plain code that `awaited` runs: whatever it must wait for is handed to the event loop."""

    def finish(self, call: Any) -> Any:
        if not inspect.isawaitable(call):
            return call
        loop = getcurrent().parent
        assert loop is not None
        return loop.switch(call)

    @contextmanager
    def enter(self, block: Any) -> Iterator[Any]:
        value = self.finish(block.__aenter__())
        try:
            yield value
        except BaseException as error:
            self.finish(block.__aexit__(type(error), error, error.__traceback__))
            raise
        self.finish(block.__aexit__(None, None, None))

    def compute(self, work: Callable[[], T]) -> T:
        result: T = self.finish(asyncio.to_thread(work))
        return result

    def handler(self, function: Callable[..., None]) -> Callable[..., Any]:
        return awaited(function)

    def run(self, flow: Flow[T]) -> T:
        result: T = self.finish(run_async(flow))
        return result

    def signal(self) -> Signal:
        return _AsyncSignal(self)

    def follow(self, ticket: Any) -> Any:
        return asyncio.ensure_future(ticket.wait())

    def handle_events(self) -> None:
        """The event loop does that."""

    def decision(self, ticket: Any) -> Decision:
        decision: Decision = self.finish(self._while_open(ticket.wait()))
        return decision

    async def _while_open(self, waiting: Awaitable[T]) -> T:
        answer = asyncio.ensure_future(waiting)
        try:
            while not (await asyncio.wait([answer], timeout=0.5))[0]:
                if self.page.is_closed():
                    raise GuiError(CLOSED)
            return answer.result()
        finally:
            answer.cancel()


def awaited(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Makes a coroutine function of one that waits only through an `AsyncPageRunner`. It needs no thread."""

    @wraps(function)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        plain = greenlet(function)
        plain.gr_context = getcurrent().gr_context
        step = plain.switch(*args, **kwargs)
        while not plain.dead:
            try:
                result = await step
            except BaseException as error:
                step = plain.throw(error)
            else:
                step = plain.switch(result)
        finished: T = step
        return finished

    return run
