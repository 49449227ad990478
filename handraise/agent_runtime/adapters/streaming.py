"""Runs an adapter's flow as a stream. It is the flow of `run`, so it claims and reports as `run` does."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from handraise.agent_runtime.adapters.pauses import within
from handraise.agent_runtime.protocol import task_scope
from handraise.agent_runtime.protocol.session import Flow, Wait


@dataclass(frozen=True)
class Waiting:
    """In a stream: the run is paused under `id`, and goes on when `tickets` are answered."""

    id: str
    tickets: list[Any]


class Ended(NamedTuple):
    """The last item of a step's stream, with what the step would have returned."""

    result: Any


class Streamed(Wait):
    """A step that can also be taken as a stream of events."""

    events: Callable[[], Generator[Any, None, None]]
    events_async: Callable[[], AsyncGenerator[Any, None]]


def streamed(step: Wait, events_async: Any, events: Any = None) -> Streamed:
    made = Streamed(*step)
    made.events, made.events_async = events, events_async
    return made


def announce(event: Waiting) -> Streamed:
    """A step that does nothing, except in a stream."""

    def events() -> Generator[Any, None, None]:
        yield event

    async def events_async() -> AsyncGenerator[Any, None]:
        yield event

    async def nothing() -> None:
        pass

    return streamed(Wait(lambda: None, nothing, ()), events_async, events)


def stream(flow: Flow[Any]) -> Generator[Any, None, None]:
    """The events of each step, and last what the flow returns."""
    reader = _Reader()
    with closing(flow):
        try:
            step = next(flow)
            while True:
                try:
                    result = None
                    if isinstance(step, Streamed):
                        with closing(step.events()) as events:
                            for event in events:
                                if isinstance(event, Ended):
                                    result = event.result
                                    continue
                                with reader.turn():
                                    yield event
                    else:
                        result = step.blocking(*step.arguments)
                except Exception as error:
                    step = flow.throw(error)
                else:
                    step = flow.send(result)
        except StopIteration as finished:
            last = finished.value
    yield last


async def stream_async(flow: Flow[Any]) -> AsyncGenerator[Any, None]:
    reader = _Reader()
    with closing(flow):
        try:
            step = next(flow)
            while True:
                try:
                    result = None
                    if isinstance(step, Streamed):
                        async with aclosing(step.events_async()) as events:
                            async for event in events:
                                if isinstance(event, Ended):
                                    result = event.result
                                    continue
                                with reader.turn():
                                    yield event
                    else:
                        result = await step.awaitable(*step.arguments)
                except Exception as error:
                    step = flow.throw(error)
                else:
                    step = flow.send(result)
        except StopIteration as finished:
            last = finished.value
    yield last


class _Reader:
    """A generator shares its reader's context, and a resumed run's task must not pass to the reader."""

    def __init__(self) -> None:
        self._scope = task_scope.current.get()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with within(self._scope):
            yield
