import asyncio
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial, wraps
from pathlib import Path

import pytest

from handraise import AlreadyClaimed, Claim, Declined, Invalid
from handraise.testing import ScriptedClient, approve, reject


def test_a_bare_gate_takes_its_words_from_the_function():
    client = ScriptedClient(approve())

    @client.gate
    def refund(order, amount=5):
        """Refund an order

        Not this.
        """
        return order, amount

    assert refund("8812") == ("8812", 5)
    [request] = client.script.requests
    assert (request.action, request.title) == ("refund", "Refund an order")
    assert request.args == {"order": "8812", "amount": 5}


def test_edits_reach_every_kind_of_parameter_and_self_is_not_shown():
    client = ScriptedClient(approve(first=10, named=30, extra=40))

    class Shop:
        @client.gate("pay", editable=["first", "named", "extra"])
        def pay(self, first, /, *rest, named, **more):
            return first, rest, named, more

    assert Shop().pay(1, 2, named=3, extra=4) == (10, (2,), 30, {"extra": 40})
    assert client.script.requests[0].args == {"first": 1, "rest": [2], "named": 3, "extra": 4}


def test_rich_arguments_are_shown_as_json_and_passed_on_untouched():
    @dataclass
    class Line:
        price: Decimal

    client = ScriptedClient(approve())
    given = (Line(Decimal("1.10")), date(2026, 3, 31), Path("/tmp/a"))

    received = client.gate("ship", "Ship?")(lambda line, day, path: (line, day, path))(*given)

    assert all(left is right for left, right in zip(given, received, strict=True))
    shown = {"line": {"price": Decimal("1.10")}, "day": "2026-03-31", "path": "/tmp/a"}
    assert client.script.requests[0].args == shown


def test_an_argument_that_cannot_be_shown_needs_args():
    client = ScriptedClient(approve(amount=2))

    def pay(connection, amount):
        return amount

    with pytest.raises(Invalid, match=r"'connection'.*args="):
        client.gate(pay)(object(), 1)
    gate = client.gate(args=lambda connection, amount: {"amount": amount}, editable=["amount"])
    assert gate(pay)(object(), 1) == 2


def test_an_edit_that_could_not_be_applied_is_never_offered():
    client = ScriptedClient()
    with pytest.raises(Invalid, match="'day'"):
        client.gate("ship", editable=["day"])(lambda day: day)(date(2026, 3, 31))
    with pytest.raises(Invalid, match="'cents'"):
        client.gate("pay", args=lambda yuan: {"cents": yuan * 100}, editable=["cents"])(lambda yuan: yuan)(1)


def test_arguments_that_change_during_the_wait_are_not_run():
    payees = ["mei"]

    def approve_while_the_list_grows(request):
        payees.append("stranger")
        return approve()

    client = ScriptedClient(approve_while_the_list_grows)
    with pytest.raises(Invalid, match="changed while it waited"):
        client.gate("pay")(lambda payees: None)(payees)
    assert client.script.results() == []


@pytest.mark.parametrize("awaited", [False, True])
def test_arguments_that_change_while_the_claim_is_taken_are_not_run(monkeypatch, awaited):
    async def pay_later(payees):
        pytest.fail("it ran")

    payees, take, client = ["mei"], Claim._take, ScriptedClient(approve())
    monkeypatch.setattr(Claim, "_take", lambda claim: payees.append("stranger") or take(claim))
    with pytest.raises(Invalid, match="changed while it waited"):
        asyncio.run(
            client.gate("pay")(pay_later if awaited else lambda payees: pytest.fail("it ran"))(payees)
        )
    assert client.script.results() == [("pay", False)]


def test_an_untouched_fraction_is_no_edit():
    client, line = ScriptedClient(approve(count=2)), {"price": 19.99}
    gate = client.gate("pay", editable=["amount", "count"])
    got = gate(lambda amount, line, count: (amount, line, count))(19.99, line, 1)
    assert got == (19.99, line, 2) and got[1] is line


def test_a_failure_is_reported_raised_and_not_run_again():
    client = ScriptedClient(approve())

    @client.gate(key="once")
    async def pay():
        raise ConnectionError("the bank is down")

    with pytest.raises(ConnectionError):
        asyncio.run(pay())
    with pytest.raises(AlreadyClaimed) as again:
        asyncio.run(pay())
    assert again.value.ok is False


def test_a_rejection_says_that_a_person_refused_and_why():
    client = ScriptedClient(reject("Over budget"))
    with pytest.raises(Declined, match=r"Rejected by approver\..*Over budget"):
        client.gate("pay")(lambda: pytest.fail("it ran"))()


def test_mistakes_in_a_gate_show_when_it_is_defined():
    def rows():
        yield 1

    with pytest.raises(TypeError, match="generator"):
        ScriptedClient().gate(rows)
    with pytest.raises(TypeError, match="editible"):
        ScriptedClient().gate(editible=["amount"])(lambda amount: None)


@pytest.mark.parametrize("shown", [lambda order: {"total": sum(order)}, lambda order: {"lines": order}])
def test_a_change_during_the_wait_is_caught_under_an_args_function_too(shown):
    order = [5]
    client = ScriptedClient(lambda request: order.append(5000) or approve())
    with pytest.raises(Invalid, match="changed while it waited"):
        client.gate("pay", args=shown)(lambda order: pytest.fail("it ran"))(order)


def test_an_async_function_behind_a_plain_decorator_is_reported_once_it_has_run():
    async def pay():
        raise ConnectionError("the bank is down")

    client = ScriptedClient(approve())
    with pytest.raises(ConnectionError):
        asyncio.run(client.gate(wraps(pay)(lambda: pay()))())
    assert client.script.results() == [("pay", False)]


def test_a_partial_can_be_gated():
    def pay(connection, amount):
        return amount

    client = ScriptedClient(approve())
    assert client.gate(partial(pay, object()))(5) == 5
    assert [(each.action, each.args) for each in client.script.requests] == [("pay", {"amount": 5})]


def test_a_missing_id_is_refused_in_words():
    with pytest.raises(Invalid, match="id must be text, not NoneType"):
        ScriptedClient().ticket(None)
    with pytest.raises(Invalid, match="id must be text, not NoneType"):
        ScriptedClient().task(None)
