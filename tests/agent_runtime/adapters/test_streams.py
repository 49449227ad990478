"""A run as a stream asks, claims and reports as any other run does."""

import asyncio
import contextvars
from contextlib import aclosing

import pytest

from handraise import AlreadyClaimed
from handraise.adapters import Run, Waiting
from handraise.agent_runtime.protocol import task_scope
from handraise.testing import approve, later, reject
from tests.agent_runtime.adapters.shops import KINDS

every_kind = pytest.mark.parametrize("kind", KINDS)
TURNS = [[("A1", 5), ("B2", 6)], [("C3", 7)]]


def read(stream, on_waiting=lambda event: True):
    """The events, until `on_waiting` says to stop."""

    async def collect():
        events = []
        async with aclosing(stream):
            async for event in stream:
                events.append(event)
                if isinstance(event, Waiting) and not on_waiting(event):
                    break
        return events

    return asyncio.run(collect())


def shape(events):
    marks = "".join({Waiting: "W", Run: "R"}.get(type(each), ".") for each in events)
    return "".join(mark for mark, before in zip(marks, " " + marks, strict=False) if mark != before)


@every_kind
def test_a_stream_says_when_it_waits_and_goes_on(open_shop, kind):
    def answer(event):
        refunds.append(shop.refunds)
        for ticket in event.tickets:
            shop.script.decide(next(answers), ticket.id)
        return True

    shop, refunds = open_shop(kind, TURNS, later(), later(), later()), []
    answers = iter([approve(), reject("Paid before"), approve()])
    events = read(shop.adapter.astream(*shop.input), answer)
    assert shape(events) == ".W.W.R" and refunds == [[], ["A1 5"]]
    assert shop.refunds == ["A1 5", "C3 7"] and "Paid before" in shop.told(events[-1].result)
    assert shop.script.results() == shop.script.results("resume") == [("refund", True)] * 2


@every_kind
def test_a_stream_left_at_a_pause_is_resumed_once(open_shop, kind):
    shop = open_shop(kind, [[("A1", 5)]], later())
    waiting = read(shop.adapter.astream(*shop.input), lambda event: False)[-1]
    assert read(shop.adapter.astream_resume(waiting.id), lambda event: False)[0].id == waiting.id
    shop.script.decide(approve())
    assert shop.adapter.ready() == [waiting.id] and shop.refunds == []
    assert shape(read(shop.adapter.astream_resume(waiting.id))) == ".R"
    with pytest.raises(AlreadyClaimed):
        read(shop.adapter.astream_resume(waiting.id))
    assert shop.refunds == ["A1 5"] and shop.script.results() == [("refund", True)]


@every_kind
def test_failures_in_a_stream_are_reported(open_shop, kind):
    shop = open_shop(kind, [[("broken", 1)]], approve())
    shop.before_last_reply = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError if kind == "openai" else RuntimeError):
        read(shop.adapter.astream(*shop.input))
    assert shop.script.results() == shop.script.results("resume") == [("refund", False)]


@pytest.mark.parametrize("mode", ["updates", "messages", ["values", "custom"]])
def test_a_blocking_stream_read_as_a_web_server_does_keeps_its_task_to_itself(open_shop, mode):
    shop = open_shop("per_call", [[("A1", 5)], [("B2", 6)]], later(), approve())
    with shop.client.task("order-1", requester="lena"):
        waiting = next(
            e for e in shop.adapter.stream(*shop.input, stream_mode=mode) if isinstance(e, Waiting)
        )
    shop.script.decide(approve())
    stream, event = shop.adapter.stream_resume(waiting.id, stream_mode=mode), None
    while not isinstance(event, Run):
        context = contextvars.copy_context()
        event = context.run(next, stream)
        assert context.get(task_scope.current) is None
    assert shop.refunds == ["A1 5", "B2 6"] and shop.script.requests[1].requester == "lena"
