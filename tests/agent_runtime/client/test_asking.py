"""One behaviour over both transports, against a real bot. On Redis the agent has only the documented ACL."""

import asyncio
import io
import logging
import os
import pty
import signal
from decimal import Decimal

import pytest
from PIL import Image
from pydantic import BaseModel, SecretStr

from handraise import AlreadyClaimed, AsyncClient, Client, Invalid, Option, Paused, Refused, Request
from handraise.bot.commands import stop_switch
from handraise.store.redis import keys
from handraise.util import exact_json
from tests.agents import in_background
from tests.commands import ADMIN
from tests.fakes.waiting import eventually


def test_a_blocked_call_gets_the_edit_exactly_and_acts_once(world, client):
    args = {"order": "8812", "amount": Decimal("12000"), "rate": 0.1, "count": 2}
    call = in_background(client.approve, "refund", "Refund?", args=args, editable=["amount", "rate"])
    [request] = world.open_requests()
    edits = {"amount": Decimal("15000.10"), "rate": 1}
    assert world.decide(request, args=edits, feedback="Add postage").status_code == 200

    decision = call.result(30)
    assert decision
    assert repr(decision.args) == "{'order': '8812', 'amount': Decimal('15000.10'), 'rate': 1.0, 'count': 2}"
    assert (decision.by, decision.via, decision.edited, decision.feedback) == (
        ["mei"],
        "api",
        True,
        "Add postage",
    )
    with decision.claim() as claim:
        claim.detail = "Receipt 77"
    with pytest.raises(AlreadyClaimed) as again, decision.claim():
        pytest.fail("it ran twice")
    assert again.value.ok is True
    assert world.read(request)["claims"]["act"]["detail"] == "Receipt 77"


def test_a_no_is_false_and_cannot_be_claimed(world, client):
    ticket = client.submit(Request("refund", "Refund?"))
    assert (ticket.poll(), ticket.waiting_for) == (None, ["mei", "omar"])
    world.decide(ticket, "omar", "reject", feedback="Over budget")

    decision = ticket.wait()
    assert (bool(decision), decision.status, decision.feedback) == (False, "rejected", "Over budget")
    with pytest.raises(Refused, match="rejected"), decision.claim():
        pytest.fail("it ran")


def test_the_same_refund_twice_is_two_questions_and_a_key_names_one_call(world, client):
    refund = Request("refund", "Refund?", args={"order": "1"})
    first, second = client.submit(refund), client.submit(refund)
    world.decide(first)
    assert first.wait()
    assert second.poll() is None

    keyed = client.submit(Request("refund", "Refund?", args={"order": "1"}, key="k"))
    assert (
        client.submit(Request("refund", "Refund?", args={"order": "1"}, key="k", reasoning="new")).id
        == keyed.id
    )
    with pytest.raises(Refused) as conflict:
        client.approve("refund", "Refund?", args={"order": "2"}, key="k")
    assert (conflict.value.status, conflict.value.code) == (409, "key_conflict")


def test_silence_has_its_own_status_under_every_strategy(world, client):
    calls = {
        strategy: in_background(client.approve, "refund", strategy, timeout=60, on_timeout=strategy)
        for strategy in ("skip", "expire", "pause")
    }
    calls["default"] = in_background(
        client.choose, "save", "Which?", ["a", "b"], timeout=60, on_timeout="default", default="b"
    )
    world.open_requests(4)
    world.advance(seconds=61)

    decisions = [calls[name].result(30) for name in ("skip", "expire", "default")]
    assert [(bool(d), d.status, d.via, d.by, d.choice) for d in decisions] == [
        (False, "skipped", "timeout", [], None),
        (False, "expired", "timeout", [], None),
        (False, "expired", "timeout", [], "b"),
    ]
    assert "Nobody refused it" in decisions[1].summary
    with pytest.raises(Paused) as paused:
        calls["pause"].result(30)
    ticket = paused.value.ticket
    with pytest.raises(TimeoutError):
        ticket.wait(0)
    waiting = in_background(ticket.wait)
    world.decide(ticket)
    assert waiting.result(30).status == "approved"


def test_a_choice_with_a_screenshot_that_is_masked_before_it_leaves(world, client):
    options = [Option("save", "Save", box=(0, 0, 10, 10)), "Save as"]
    picture = Image.new("RGB", (200, 100), "red")
    call = in_background(
        client.choose, "save", "Which?", options, screenshot=picture, mask=[(100, 50, 40, 40)]
    )
    [request] = world.open_requests()
    stored = Image.open(io.BytesIO(world.call("GET", f"/v1/requests/{request['id']}/screenshot").content))
    world.decide(request, verdict="answer", choice="Save as")

    assert call.result(30).choice == "Save as"
    assert (
        stored.convert("RGB").getpixel((50, 50)) == (255, 0, 0) != stored.convert("RGB").getpixel((120, 70))
    )


class Login(BaseModel):
    code: SecretStr
    remember: bool = False


def test_a_one_time_code_reaches_the_agent_and_is_never_in_redis_in_clear(world, client, caplog):
    caplog.set_level(logging.DEBUG)
    with world.redis.client() as admin, admin.monitor() as monitor:
        call = in_background(client.ask, "login", "Code?", Login, key="login")
        [request] = world.open_requests()
        world.decide(request, verdict="answer", values={"code": "zq4711x"})
        decision = call.result(30)
        rejoined = client.ask("login", "Code?", Login, key="login")
        with pytest.raises(ValueError, match="zq4711x"), decision.claim():
            raise ValueError("the site refused zq4711x")
        monitor.connection.encoder.encoding_errors = "replace"
        admin.echo("the end")
        seen = "\n".join(iter(lambda: monitor.next_command()["command"], "ECHO the end"))

    assert decision.values == rejoined.values == Login(code="zq4711x")
    assert "the site refused " in seen
    assert "zq4711x" not in seen + caplog.text + repr(decision)
    world.advance(minutes=11)
    with pytest.raises(Refused, match="erased"):
        client.ticket(request["id"], Login).wait()


def test_a_task_does_not_repeat_a_one_time_code(world, client):
    with pytest.raises(ValueError, match="zq4711x"), client.task("t") as task:
        ticket = client.submit(Request("login", "Code?", kind="input", form=Login))
        world.decide(ticket, verdict="answer", values={"code": "zq4711x"})
        code = ticket.wait().values.code.get_secret_value()
        task.step(f"Typed {code}")
        raise ValueError(f"{code} was wrong")

    eventually(lambda: world.call("GET", "/v1/tasks/t").json()["status"] == "failed")
    recorded = world.call("GET", "/v1/tasks/t").json()
    assert (recorded["steps"][0]["text"], recorded["detail"]) == ("Typed ••••", "ValueError: •••• was wrong")


def test_a_ticket_is_found_again_and_withdrawn_only_by_its_own_agent(world, agents):
    ticket = agents.client().submit(Request("refund", "Refund?"))
    found = agents.client().ticket(ticket.id)
    found.cancel("Customer left")
    assert (ticket.wait().status, found.url) == ("cancelled", ticket.url)

    for foreign in (world.submit("other-bot")["id"], "..", "a/b?c"):
        with pytest.raises(Refused) as refused:
            agents.client().ticket(foreign)
        assert refused.value.status == 404


def test_refusals_read_the_same(world, client):
    world.configure(rules=[{"name": "refunds", "when": "action == 'refund'", "steps": [{"to": ["mei"]}]}])
    with pytest.raises(Invalid, match="No rule matches the action 'wire'"):
        client.approve("wire", "Wire?")
    with pytest.raises(Invalid, match="did you mean 'lena'"):
        client.approve("refund", "Refund?", requester="lenna")


def test_a_wrong_credential_is_refused_at_once(agents):
    with (
        Client(agents.url.replace("PASSWORD", "wrong"), "wrong") as client,
        pytest.raises(Refused) as refused,
    ):
        client.approve("refund", "Refund?")
    assert refused.value.status == 401


def test_a_warning_is_logged_once_and_a_withheld_yes_arrives_after_the_stop(world, client, caplog):
    call = in_background(client.approve, "refund", "Refund?")
    [request] = world.open_requests()
    stop_switch.switch(world.commands, ADMIN, "web", "order-bot", on=True)
    world.decide(request)
    eventually(lambda: "An admin has stopped this agent" in caplog.text)
    assert not call.done()

    stop_switch.switch(world.commands, ADMIN, "web", "order-bot", on=False)
    world.run_periodic_jobs()
    assert call.result(30)
    assert caplog.text.count("An admin has stopped") == 1


def test_a_task_lends_its_fields_keeps_instructions_and_can_be_stopped(world, client):
    with client.task("order/8812", goal="Ship it", requester="lena") as task:
        task.step("Opened the order")
        first = client.submit(Request("refund", "Refund?", args={"amount": 100}))
        asked = world.case(first).request
        assert (asked.task, asked.goal, asked.requester, asked.steps) == (
            "order/8812",
            "Ship it",
            "lena",
            ["Opened the order"],
        )
        world.decide(first, verdict="return", feedback="Never over 50", for_task=True)

        second = client.submit(Request("refund", "Half?", args={"amount": 50}, revises=first.wait()))
        assert world.case(second).revised_args == {"amount": 100}
        world.decide(second)
        assert second.wait().instructions == task.instructions()
        assert task.instructions().endswith("\n- mei: Never over 50")

        third = client.submit(Request("refund", "Again?"))
        world.decide(third, "omar", "reject", stop_task=True)
        after = client.approve("refund", "Once more?")
        assert (after.status, after.task_stopped, task.stopped_by()) == ("cancelled", True, "omar")
        with pytest.raises(Refused, match="stopped this task"), second.wait().claim():
            pytest.fail("it ran")
    assert world.case(client.submit(Request("refund", "Outside?"))).request.task is None


def test_a_tasks_ending_is_recorded_even_if_nothing_was_asked(world, client):
    with client.task("parked"):
        client.submit(Request("refund", "Refund?", checkpoint={}))
    with client.task("fine"):
        pass
    with pytest.raises(KeyError), client.task("broken"):
        raise KeyError("order")

    def endings():
        tasks = [world.call("GET", f"/v1/tasks/{name}").json() for name in ("parked", "fine", "broken")]
        return [(task["status"], task["detail"]) for task in tasks]

    eventually(
        lambda: endings() == [("running", ""), ("succeeded", ""), ("failed", "KeyError: 'order'")],
        what=endings,
    )


def test_one_async_client_holds_many_calls_each_with_its_own_task_and_answer(world, agents):
    client = agents.client(AsyncClient)

    @client.gate(editable=["n"])
    async def pay(n):
        return n

    async def run(n):
        async with client.task(f"t{n}"):
            return await pay(n)

    def decide_all():
        # More than any default connection pool holds.
        for request in world.open_requests(110)[::-1]:
            assert request["request"]["task"] == f"t{request['args']['n']}"
            world.decide(request, args={"n": request["args"]["n"] + 1000})

    async def story():
        async with client:
            return await asyncio.gather(asyncio.to_thread(decide_all), *map(run, range(110)))

    assert asyncio.run(story())[1:] == list(range(1000, 1110))


def test_an_async_call_pauses_with_an_async_ticket_and_the_client_outlives_its_loop(world, agents):
    client = agents.client(AsyncClient)
    call = in_background(asyncio.run, client.approve("refund", "Refund?", timeout=60))
    [request] = world.open_requests()
    world.advance(seconds=61)
    with pytest.raises(Paused) as paused:
        call.result(30)
    world.decide(request)
    assert asyncio.run(paused.value.ticket.wait()).status == "approved"


def test_a_cancelled_call_is_withdrawn_unless_a_key_can_rejoin_it(world, agents, blocked):
    client = agents.client(AsyncClient)

    async def story():
        calls = [asyncio.create_task(client.approve("refund", "Refund?", key=key)) for key in ("kept", None)]
        await asyncio.to_thread(eventually, lambda: len(blocked) == 2)
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        await client.close()

    asyncio.run(story())
    expected = {True: "pending", False: "cancelled"}
    eventually(
        lambda: {case.request.key == "kept": case.status for case in map(world.case, blocked)} == expected
    )


def test_a_terminal_shows_whom_it_waits_for_and_ctrl_c_withdraws(world, agents):
    world.configure(rules=[{"name": "r", "steps": [{"to": ["mei"], "wait": "1m"}, {"to": ["lena"]}]}])
    ours, theirs = pty.openpty()
    code = "from handraise import Client; Client().approve('refund', 'Pay\\x1b[2J\\r\\n\\u202eit?')"
    # A test run that a script started in the background passes on an ignored Ctrl-C.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = agents.python("-c", f"{listen}; {code}", stderr=theirs)
    os.close(theirs)
    with open(ours, encoding="utf-8") as terminal:
        [request] = world.open_requests()
        assert terminal.readline() == f"Waiting for mei: Pay\\u001b[2J ⏎ \\u202eit? {request['url']}\n"
        world.advance(seconds=61)
        assert terminal.readline().startswith("Waiting for mei, lena: ")
        process.send_signal(signal.SIGINT)
        eventually(lambda: world.case(request).status == "cancelled")


def test_a_claim_that_is_cut_off_stays_unknown(world, client):
    ticket = client.submit(Request("refund", "Refund?"))
    world.decide(ticket)
    with pytest.raises(KeyboardInterrupt), ticket.wait().claim():
        raise KeyboardInterrupt
    with pytest.raises(AlreadyClaimed, match="outcome is unknown") as again, ticket.wait().claim():
        pytest.fail("it ran")
    assert again.value.ok is None


def test_a_notice_is_noted_and_a_checkpoint_is_kept_out_of_views(world, client):
    client.notify("draft", "Saved a draft", key="n")
    eventually(lambda: world.call("GET", "/v1/requests", params={"status": "noted"}).json()["items"])

    call = in_background(client.approve, "refund", "Refund?", checkpoint={"page": "private"})
    [request] = world.open_requests()
    world.decide(request)
    assert call.result(30).checkpoint == {"page": "private"}
    assert "private" not in exact_json.dumps(world.read(request, "mei")) + world.commands.store.redis.get(
        keys.case(request["id"])
    )
