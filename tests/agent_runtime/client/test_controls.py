"""What an agent meets when people take a yes back, or ask about a request."""

import asyncio

import pytest

from handraise import AsyncClient, Declined, Listener, Request, Revoked
from tests.agents import in_background, revoke_at_claim
from tests.fakes.waiting import eventually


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


def comment(world, request, text):
    assert world.call("POST", f"/v1/requests/{request['id']}/comments", "mei", {"text": text}).is_success


def answers(world, request):
    return [(each["answers"], each["text"]) for each in world.read(request)["comments"] if each["from_agent"]]


@pytest.mark.parametrize("way", ["blocking", "async", "gate"])
def test_the_agent_answers_questions_while_it_waits(world, agents, client, way):
    token = "ghp_" + "a1B2c3D4e5" * 4

    def explain(question):
        return {"Why?": f"{question.by}, it used {token[:40]}", "Thanks": None}[question]

    async def explain_async(question):
        return explain(question)

    call = {
        "blocking": lambda: client.approve("pay", "Pay?", on_question=explain),
        "async": lambda: asyncio.run(
            agents.client(AsyncClient).approve("a", "A?", on_question=explain_async)
        ),
        "gate": client.gate("pay", on_question=explain)(lambda: True),
    }[way]
    waiting = in_background(call)
    (request,) = world.open_requests()
    for text in ("Why?", "Thanks", "Boom"):
        comment(world, request, text)
    eventually(lambda: len(answers(world, request)) == 2)
    (_, first), (_, second) = answers(world, request)
    assert first.startswith("mei, it used") and token[:30] not in first and "could not answer" in second
    assert request["request"]["on_question"] is True and not waiting.done()
    world.decide(request)
    assert waiting.result(30)


def test_a_question_is_answered_once_by_whoever_rejoins(world, client):
    heard = []
    asking = Request("pay", "Pay?", key="k", on_question=lambda question: heard.append(question) or "Because")
    first = client.submit(asking)
    comment(world, {"id": first.id}, "Why?")
    assert first.poll() is None and client.submit(asking).poll() is None
    assert heard == ["Why?"] and answers(world, first.id) == [(1, "Because")]
