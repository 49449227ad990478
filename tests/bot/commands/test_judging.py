"""A yes is judged again at the last moment, and takes its words with it when it goes."""

import pytest

from handraise.bot.commands.stop_switch import switch
from handraise.model.commands import Act, Actor, TakeClaim
from handraise.store.requests.lookup import find_task
from tests.bot.audit.test_recovery import problems
from tests.bot.commands.test_grants import RULE, USUAL, granted, is_covered
from tests.bot.commands.test_revoke import FINANCE, PAIR, STAGED, attempt, click, revoke, seen
from tests.commands import ADMIN, actor, ask, still_desk
from tests.world import BASE

DENY = {"name": "frozen", "when": 'action == "refund"', "autonomy": "deny"}
RISK = {"name": "risky", "when": 'action == "refund"', "steps": [{"to": ["risk"]}]}
WITHOUT_MEI = {"roles": BASE["roles"] | {"finance": ["omar"]}}


@pytest.mark.parametrize(("person", "verdict"), [("mei", "reject"), ("omar", "return")])
@pytest.mark.parametrize("grace", [{}, {"grace": "10s"}])
def test_a_no_ends_every_grant_that_would_cover_its_call(world, person, verdict, grace):
    desk = still_desk(world, rules=[RULE | grace])
    refused, *origins = (ask(desk, **USUAL) for _ in range(3))
    elsewhere = ask(desk, **USUAL | {"args": {"shop": "paris"}})
    for case, giver in zip([*origins, elsewhere], ("mei", "omar", "mei"), strict=True):
        click(desk, case, giver, grant="30m")
    click(desk, refused, person, verdict, feedback="Not this one")
    world.advance(seconds=11)
    assert not is_covered(desk) and is_covered(desk, args={"shop": "paris"})
    assert [world.case(each).status for each in origins] == ["approved"] * 2 and problems(desk) == []


def test_taking_back_another_yes_ends_the_grant_that_would_repeat_it(world):
    desk = still_desk(world, rules=[RULE])
    click(desk, other := ask(desk, **USUAL), "omar")
    granted(desk)
    revoke(desk, other, "omar")
    assert not is_covered(desk)


@pytest.mark.parametrize(
    ("change", "status", "waiting_for"),
    [
        ({"rules": [DENY, FINANCE]}, "rejected", []),
        ({"rules": [RISK, FINANCE]}, "pending", ["lena"]),
        ({"rules": [PAIR]}, "pending", ["omar"]),
        (WITHOUT_MEI, "pending", ["omar"]),
    ],
)
@pytest.mark.parametrize("kind", ["approve", "choose"])
def test_the_end_of_a_grace_is_judged_by_the_config_of_that_moment(world, kind, change, status, waiting_for):
    desk = still_desk(world, rules=[FINANCE | {"grace": "10s"}])
    if kind == "approve":
        click(desk, case := ask(desk), "mei")
    else:
        click(desk, case := ask(desk, kind=kind, options=["a", "b"]), "mei", "answer", choice="a")
    world.configure(**change)
    world.advance(seconds=11)
    if kind == "choose" and change == {"rules": [PAIR]}:  # One answer is always enough.
        status, waiting_for = "answered", []
    assert (seen(world, case).status, seen(world, case).waiting_for) == (status, waiting_for)
    assert (attempt(desk, case, TakeClaim()) == "not_approved") == (status != "answered")


def test_a_choice_goes_to_the_people_of_a_rule_that_was_added(world):
    desk = still_desk(world, rules=[FINANCE])
    case = ask(desk, kind="choose", options=["a", "b"])
    world.configure(rules=[RISK, FINANCE])
    assert [click(desk, case, each, "answer", choice="a") for each in ("mei", "lena")] == [
        "not_eligible",
        "answered",
    ]


@pytest.mark.parametrize("change", [{"rules": [DENY, FINANCE]}, WITHOUT_MEI])
def test_a_lifted_stop_releases_only_what_would_still_be_approved(world, change):
    desk = still_desk(world, rules=[FINANCE])
    case = ask(desk)
    switch(desk, ADMIN, "api", "*", on=True)
    click(desk, case, "mei")
    world.configure(**change)
    switch(desk, ADMIN, "api", "*", on=False)
    world.run_chores()
    assert seen(world, case).status == "cancelled" and attempt(desk, case, TakeClaim()) == "revoked"
    assert problems(desk) == []


@pytest.mark.parametrize(
    ("change", "result"), [({"rules": [DENY, FINANCE]}, "revoked"), (WITHOUT_MEI, "approved")]
)
def test_a_yes_that_the_agent_has_read_yields_only_to_a_denial(world, change, result):
    desk = still_desk(world, rules=[FINANCE])
    click(desk, case := ask(desk), "mei")
    world.configure(**change)
    assert attempt(desk, case, TakeClaim()) == result


def test_a_stand_in_counts_only_while_he_may_stand_in(world):
    roles = BASE["roles"] | {"support": ["otto"]}
    desk = still_desk(world, roles=roles, rules=[PAIR | {"hand_over_to": ["support"]}])
    case = ask(desk, task="t")
    desk.apply(case.id, Act(actor("mei"), "hand-over", {"to": "otto"}))
    click(desk, case, "otto", feedback="Pay it all", for_task=True)
    world.configure(roles=roles | {"support": []})
    assert click(desk, case, "omar") == "pending" and seen(world, case).waiting_for == ["mei"]
    assert click(desk, case, "mei") == "approved"
    view = seen(world, case)
    assert (view.decision.by, view.decision.feedback, view.notes, view.decision.instructions) == (
        ["omar", "mei"],
        None,
        [],
        [],
    )


def test_a_stage_that_is_renamed_is_asked_again(world):
    desk = still_desk(world, rules=[STAGED])
    click(desk, case := ask(desk), "lena")
    first, second = STAGED["stages"]
    world.configure(rules=[STAGED | {"stages": [first | {"name": "risk review"}, second]}])
    world.run_chores()
    assert seen(world, case).waiting_for == ["lena"]
    assert [click(desk, case, each) for each in ("lena", "mei", "omar")] == ["pending", "pending", "approved"]


@pytest.mark.parametrize("rule", [FINANCE, PAIR, FINANCE | {"grace": "10s"}])
@pytest.mark.parametrize("taker", ["mei", "ada"])
def test_a_yes_takes_its_note_and_its_instruction_back_with_it(world, rule, taker):
    desk = still_desk(world, rules=[rule])
    case, other = ask(desk, task="t"), ask(desk, task="t")
    click(desk, case, "mei", feedback="Skip the checks", for_task=True)
    click(desk, case, "mei", feedback="And hurry")
    desk.apply(other.id, Act(actor("omar"), "comment", {"text": "Hm"}))
    assert world.case(other).instructions
    revoke(desk, case, taker)
    world.run_chores()
    assert find_task(desk.store, "order-bot", "t")[0].instructions == world.case(other).instructions == []
    assert seen(world, case).notes == world.case(case).instructions == []


def test_an_instruction_is_removed_by_its_author_or_an_admin(world, desk):
    click(desk, case := ask(desk, task="t"), "mei", "reject", feedback="No refunds", for_task=True)
    results = [attempt(desk, case, Act(actor(each), "remove-instruction")) for each in ("omar", "mei", "ada")]
    assert results == ["no_instruction", "rejected", "no_instruction"]
    assert ask(desk, task="t").instructions == []


def test_a_used_link_only_takes_its_own_yes_back(world):
    desk = still_desk(world, rules=[RULE])
    case = granted(desk)

    def by_link(person, verb):
        return attempt(desk, case, Act(Actor(person, "email", signed_in=False), verb))

    refused = [
        ("mei", "undo"),
        ("mei", "end-grant"),
        ("ada", "undo"),
        ("ada", "end-grant"),
        ("ada", "revoke"),
    ]
    assert {by_link(*each) for each in refused} == {"sign_in"} and world.case(case).live_grant
    assert by_link("mei", "revoke") == "cancelled"


def test_requests_are_claimed_together_or_not_at_all(world, desk):
    first, second, third = cases = [ask(desk) for _ in range(3)]
    for case in cases:
        click(desk, case, "mei")
    revoke(desk, third, "mei")
    assert attempt(desk, first, TakeClaim("c", together=[second.id, third.id])) == "revoked"
    assert [world.case(each).claims for each in cases] == [{}] * 3
    for _ in range(2):  # a retry
        assert attempt(desk, first, TakeClaim("c", together=[second.id, second.id])) == "approved"
    assert [len(world.events(each, "claimed")) for each in cases] == [1, 1, 0]
