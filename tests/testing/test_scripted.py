"""handraise.testing, used as its users would."""

import asyncio

import pytest

from handraise import Bounds, Client, Listener, Paused, Refused, Request
from handraise.testing import (
    AsyncScriptedClient,
    ScriptedClient,
    approve,
    choose,
    later,
    reject,
    scripted,
    send_back,
    silence,
)


def test_answers_come_in_order_and_a_function_takes_the_rest():
    client = ScriptedClient(choose("b"), lambda request: approve() if request.args["n"] < 5 else reject())
    assert client.choose("pick", "Which?", ["a", "b"]).choice == "b"
    assert [client.approve("pay", "Pay?", args={"n": n}).status for n in (1, 9)] == ["approved", "rejected"]


def test_an_unexpected_question_fails_the_test():
    with pytest.raises(AssertionError, match="no answer left for 'pay'"):
        ScriptedClient().approve("pay", "Pay?")


def test_an_answer_that_the_service_would_refuse_fails_the_test():
    with pytest.raises(AssertionError, match="Enter 100 or less"):
        ScriptedClient(approve(n=101)).approve(
            "pay", "Pay?", args={"n": 1}, editable={"n": Bounds(maximum=100)}
        )


def test_an_unused_answer_fails_the_test_and_the_client_is_given_back():
    client = Client("http://127.0.0.1:1", " ")
    with pytest.raises(AssertionError, match="1 answers were left"), scripted(client, approve(), approve()):
        assert client.approve("pay", "Pay?")
    with pytest.raises(Refused, match="HANDRAISE_TOKEN"):
        client.approve("pay", "Pay?")


def test_silence_pauses_and_the_test_can_answer_afterwards():
    client = ScriptedClient(silence())
    with pytest.raises(Paused) as paused:
        client.approve("pay", "Pay?")
    client.script.decide(approve())
    assert paused.value.ticket.wait().status == "approved"


def test_a_blocked_async_call_wakes_when_the_test_decides():
    async def story():
        client = AsyncScriptedClient(later())
        blocked = asyncio.create_task(client.approve("pay", "Pay?"))
        await asyncio.sleep(0)
        assert not blocked.done()
        client.script.decide(reject("No"))
        return await blocked

    assert asyncio.run(story()).feedback == "No"


def test_tasks_keep_instructions_and_can_be_stopped():
    client = ScriptedClient(send_back("Use vouchers", for_task=True), reject(stop_task=True))
    with client.task("t") as task:
        client.approve("pay", "Pay?")
        assert "Use vouchers" in task.instructions()
        assert "Use vouchers" in client.approve("pay", "Voucher?").instructions
        assert client.approve("pay", "Really?").status == "cancelled"
        assert task.stopped_by() == "approver"


def test_listeners_work_against_a_script():
    client, seen = ScriptedClient(later()), []
    listener = Listener(client)
    listener.on_decision("pay")(lambda decision: seen.append(decision.checkpoint))
    listener.on_undo("archive")(lambda decision: seen.append(decision.undone_by))
    client.submit(Request("pay", "Pay?", checkpoint={"page": 3}))
    client.notify("archive", "Archived", undo_for=60)
    assert listener.poll() == 0

    client.script.decide(approve())
    client.script.undo()

    assert (listener.poll(), seen) == (2, [{"page": 3}, "approver"])
    assert client.script.results("undo") == [("archive", True)]
