import asyncio

import pytest

from handraise import Declined, Invalid, Request, current_receipt
from handraise.testing import AsyncScriptedClient, ScriptedClient, approve, later, reject
from tests.agents import in_background

ITEMS = [Request("refund", f"Refund {n}?", args={"amount": n + 0.5}, editable=["amount"]) for n in range(3)]


def run_under(client, task):
    """What a gate does for each item, and for one more."""

    @client.gate(task=task)
    def refund(amount):
        assert current_receipt()
        return amount

    done = []
    for amount in (0.5, 1.5, 2.5, 3.5, 0.5):
        try:
            done.append(refund(amount))
        except Declined as declined:
            done.append(declined.decision.by or declined.decision.via)
    return done


def test_a_gate_runs_under_a_plan_unchanged(world, client):
    with client.task("job", goal="Close March"):
        plan = client.plan("Clean-up", ITEMS, exclusive=True)
        assert plan.poll() is None and plan.task == "job"
        with pytest.raises(TimeoutError):
            plan.wait(0.01)
        waited = in_background(list, plan)
        first, second, third = plan.request_ids
        world.decide(third, args={"amount": 2})
        world.decide(second, verdict="reject")
        world.decide(first)
        assert [(bool(each), each.args["amount"]) for each in waited.result(60)] == [
            (True, 0.5),
            (False, 1.5),
            (True, 2),
        ]
        assert run_under(client, None) == [0.5, ["mei"], 2.0, "rule", "rule"]
    assert [bool(each) for each in client.find_plan(plan.id)] == [True, False, True]
    with pytest.raises(Invalid, match="Item 2: title is empty"):
        client.plan("Bad", [ITEMS[0], Request("refund", " ")])
    with pytest.raises(TypeError):
        bool(plan)


def test_a_script_answers_each_item_and_holds_the_agent_to_them():
    client = ScriptedClient(approve(), reject(), approve(amount=2), later())
    plan = client.plan("Clean-up", ITEMS, exclusive=True)
    assert run_under(client, plan.task) == [0.5, ["approver"], 2.0, "rule", "rule"]
    revised = client.plan("Again", [ITEMS[1], Request("refund", "New?")], revises=plan)
    revised.cancel()
    assert [each.status for each in revised] == ["rejected", "cancelled"]


def test_the_async_client_iterates():
    async def main():
        plan = await AsyncScriptedClient(approve(), reject(), approve()).plan("Clean-up", ITEMS)
        return [each.status async for each in plan]

    assert asyncio.run(main()) == ["approved", "rejected", "approved"]
