"""What an agent meets when people take a yes back, or ask about a request."""

import asyncio

import pytest

from handraise import AsyncClient, Declined, Listener, Request, Revoked
from tests.agents import in_background, revoke_at_claim


def test_a_yes_that_is_taken_back_before_its_claim_runs_nothing(world, agents, client, monkeypatch):
    revoke_at_claim(world, monkeypatch)
    ran, listener = [], Listener(client)

    @agents.client(AsyncClient).gate
    async def pay():
        ran.append("async")

    for call in (client.gate("pay")(lambda: ran.append("sync")), lambda: asyncio.run(pay())):
        waiting = in_background(call)
        world.decide(world.open_requests()[0])
        with pytest.raises(Declined, match=r"mei took the approval back.*Wrong order") as declined:
            waiting.result(30)
        assert not declined.value.decision and declined.value.decision.revoked_by == "mei"

    ticket = client.submit(Request("pay", "Pay?"))
    world.decide(ticket)
    with pytest.raises(Revoked, match="Wrong order"), ticket.wait().claim():
        ran.append("claim")

    listener.on_decision("pay")(lambda decision: ran.append((bool(decision), decision.checkpoint)))
    world.decide(client.submit(Request("pay", "Pay?", checkpoint=3)))
    assert listener.poll() == 1 and ran == [(False, 3)]
