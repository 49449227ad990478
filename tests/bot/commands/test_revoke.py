"""Taking a yes back, and what becomes of notes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from handraise.bot.cards.audience import Audience
from handraise.bot.cards.drawing import draw
from handraise.bot.commands.stop_switch import switch
from handraise.engine.serializers import agent_view
from handraise.model.commands import Act, Actor, Answer, Decide, TakeClaim
from handraise.util.problem import Problem
from tests.commands import ADMIN, actor, approved, ask, still_commands

FINANCE = {"name": "default", "steps": [{"to": ["finance"]}]}
PAIR = FINANCE | {"approvals": 2}
STAGED = {
    "name": "default",
    "stages": [
        {"name": "risk", "steps": [{"to": ["lena"]}]},
        {"name": "finance", "approvals": 2, "steps": [{"to": ["finance"]}]},
    ],
}


def attempt(commands, case, command):
    try:
        return commands.apply(case.id, command).status
    except Problem as problem:
        return problem.code


def click(commands, case, person, verdict="approve", revision=1, **fields):
    return attempt(commands, case, Decide(actor(person), Answer(verdict, revision, **fields), saw_whole=True))


def revoke(commands, case, person, **values):
    return attempt(commands, case, Act(actor(person), "revoke", values))


def seen(world, case):
    return agent_view(world.case(case), world.commands.setup, world.clock())


def card(world, case, person=None):
    audience = Audience(locale="en", room=6000, person=person)
    drawn = draw(world.case(case), world.commands.setup, audience, world.clock()).card
    return " | ".join([drawn.banner, *drawn.footer]), [each.label for each in drawn.buttons]


def test_a_yes_leaves_an_open_quorum_and_the_request_stays_open(world):
    commands = still_commands(world, rules=[PAIR])
    case = ask(commands)
    assert revoke(commands, case, "ada") == "not_approved"
    click(commands, case, "mei", feedback="Fine by me")
    assert card(world, case)[1] == ["Approve", "Reject", "Respond…", "Take back"]
    assert "Take back" not in card(world, case, "omar")[1]
    assert [revoke(commands, case, each) for each in ("omar", "audra", "mei", "mei")] == [
        "forbidden", "forbidden", "pending", "forbidden",
    ]  # fmt: skip
    assert click(commands, case, "omar") == "pending" and seen(world, case).waiting_for == ["mei"]
    assert click(commands, case, "mei") == "approved" and seen(world, case).decision.feedback is None


def test_an_earlier_stage_takes_the_later_ones_with_it(world):
    commands = still_commands(world, rules=[STAGED])
    case = ask(commands)
    click(commands, case, "lena")
    click(commands, case, "mei", feedback="Pay on Friday")
    assert "Take back" in card(world, case, "lena")[1]
    assert revoke(commands, case, "lena") == "pending"
    assert (seen(world, case).approvals, seen(world, case).waiting_for) == ([], ["lena"])
    assert world.events(case, "approval_voided")[0].detail["people"] == ["mei"]
    assert [click(commands, case, each) for each in ("omar", "lena", "omar", "mei")] == [
        "not_eligible", "pending", "pending", "approved",
    ]  # fmt: skip
    assert seen(world, case).decision.feedback is None


def test_grace_holds_a_yes_back_even_past_the_time_out(world):
    commands = still_commands(world, rules=[FINANCE | {"grace": "60s", "valid_for": "30s"}])
    case = ask(commands, timeout=30, on_timeout="expire")
    assert click(commands, case, "mei") == "pending"
    assert card(world, case)[1] == ["Take back"] and "unless it is taken back" in card(world, case)[0]
    world.advance(seconds=45)
    assert seen(world, case).decision is None and attempt(commands, case, TakeClaim()) == "not_approved"
    assert click(commands, case, "omar") == "counted"
    assert click(commands, case, "omar", feedback="Use the card") == "pending"
    world.advance(seconds=16)
    decision = seen(world, case).decision
    assert (decision.status, decision.by, decision.feedback) == ("approved", ["mei"], "omar: Use the card")
    assert attempt(commands, case, TakeClaim()) == "approved"


@pytest.mark.parametrize("rule", [FINANCE, STAGED])
def test_within_grace_it_is_taken_back_and_asked_on(world, rule):
    commands = still_commands(world, rules=[rule | {"grace": "10s"}])
    case = ask(commands)
    for person in ("lena", "omar", "mei") if rule is STAGED else ("mei",):
        click(commands, case, person)
    assert revoke(commands, case, "mei") == "pending"
    world.advance(seconds=11)
    assert seen(world, case).status == "pending" and "mei" in seen(world, case).waiting_for
    assert click(commands, case, "mei") == "pending" and click(commands, case, "omar", "reject") == "rejected"
    world.advance(seconds=11)
    assert [each.detail["status"] for each in world.events(case, "decided")] == ["rejected"]


def test_an_unclaimed_approval_stops_reading_as_a_yes(world, commands):
    case = approved(commands)
    assert "claims" not in card(world, case)[0] and card(world, case)[1] == []
    assert revoke(commands, case, "omar") == "forbidden"
    assert revoke(commands, case, "mei", note="Wrong order") == "cancelled"
    view = seen(world, case)
    assert (view.decision.revoked_by, view.decision.feedback) == ("mei", "Wrong order")
    assert "may have acted" in card(world, case)[0] and "Check whether" in view.warning
    assert attempt(commands, case, TakeClaim()) == "revoked" and revoke(commands, case, "mei") == "closed"


def test_the_card_offers_it_while_it_can_stop_the_agent(world, commands):
    commands.apply(approved(commands).id, TakeClaim())
    case, other = approved(commands), approved(commands, action="another")
    assert (card(world, case)[1], card(world, other)[1]) == (["Take back"], [])
    commands.apply(case.id, TakeClaim())
    assert card(world, case)[1] == [] and revoke(commands, case, "mei") == "claimed"


def test_one_held_by_the_stop_switch_never_reaches_the_agent(world, commands):
    switch(commands, ADMIN, "web", "*", on=True)
    case = approved(commands)
    assert card(world, case)[1] == ["Take back"] and revoke(commands, case, "ada") == "cancelled"
    switch(commands, ADMIN, "web", "*", on=False)
    world.run_periodic_jobs()
    assert (seen(world, case).status, seen(world, case).warning) == ("cancelled", None)
    assert attempt(commands, case, TakeClaim()) == "revoked"


def test_a_resume_with_the_yes_that_it_read_earlier_is_refused(world, commands):
    case = approved(commands, checkpoint={"step": 3})
    revoke(commands, case, "mei")
    assert attempt(commands, case, TakeClaim(purpose="resume")) == "revoked"
    assert attempt(commands, case, TakeClaim(purpose="resume", knows_revoked=True)) == "cancelled"


def test_a_claim_and_a_revocation_never_both_win(world, commands):
    start = threading.Barrier(2)

    def race(case, command):
        start.wait()
        return attempt(commands, case, command)

    with ThreadPoolExecutor(2) as pool:
        for number in range(100):
            case = approved(commands)
            racing = [TakeClaim(), Act(actor("mei"), "revoke")][:: 1 if number % 2 else -1]
            results = set(pool.map(race, (case, case), racing))
            assert results in ({"approved", "claimed"}, {"cancelled", "revoked"})
            assert len(world.events(case, "claimed") + world.events(case, "revoked")) == 1


def test_a_link_can_take_its_yes_back_and_gives_no_second_answer(world):
    commands = still_commands(world, rules=[PAIR])
    case, link = ask(commands), Actor("mei", "email", signed_in=False)
    yes = Decide(link, Answer("approve", 1), saw_whole=True)
    assert [attempt(commands, case, each) for each in (yes, Act(link, "revoke"), yes)] == ["pending"] * 2 + [
        "counted"
    ]


def test_notes_reach_the_agent_after_a_yes_with_a_voided_one_and_from_escalate(world):
    commands = still_commands(world, rules=[PAIR | {"steps": [{"to": ["finance"]}, {"to": ["lena"]}]}])
    case = ask(commands, args={"amount": 400}, editable=["amount"])
    click(commands, case, "mei", feedback="By transfer")
    assert [click(commands, case, "mei", feedback="Not before Friday") for _ in range(2)] == [
        "pending",
        "counted",
    ]
    commands.apply(case.id, Act(actor("omar"), "escalate", {"note": "Too large for me"}))
    click(commands, case, "lena", args={"amount": 300})
    assert "The earlier yes of mei no longer counts" in card(world, case)[0]
    assert click(commands, case, "omar", revision=2) == "approved"
    assert set(seen(world, case).decision.feedback.splitlines()) == {
        "mei: By transfer", "mei: Not before Friday", "omar: Too large for me",
    }  # fmt: skip
