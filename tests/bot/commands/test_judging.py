"""A yes is judged again at the last moment, and takes its words with it when it goes."""

import pytest

from handraise.bot.api.agents import read_task
from handraise.bot.commands.stop_switch import switch
from handraise.engine.serializers import agent_view
from handraise.model.commands import Act, Actor, TakeClaim
from handraise.store.requests.lookup import find_task
from tests.bot.audit.test_recovery import problems
from tests.bot.commands.test_grants import RULE, USUAL, granted, is_covered
from tests.bot.commands.test_revoke import FINANCE, PAIR, STAGED, attempt, click, revoke, seen
from tests.commands import ADMIN, actor, ask, still_commands
from tests.world import BASE

DENY = {"name": "frozen", "when": 'action == "refund"', "autonomy": "deny"}
RISK = {"name": "risky", "when": 'action == "refund"', "steps": [{"to": ["risk"]}]}
WITHOUT_MEI = {"roles": BASE["roles"] | {"finance": ["omar"]}}


@pytest.mark.parametrize(("person", "verdict"), [("mei", "reject"), ("omar", "return")])
@pytest.mark.parametrize("grace", [{}, {"grace": "10s"}])
def test_a_no_ends_every_grant_that_would_cover_its_call(world, person, verdict, grace):
    commands = still_commands(world, rules=[RULE | grace])
    refused, *origins = (ask(commands, **USUAL) for _ in range(3))
    elsewhere = ask(commands, **USUAL | {"args": {"shop": "paris"}})
    for case, giver in zip([*origins, elsewhere], ("mei", "omar", "mei"), strict=True):
        click(commands, case, giver, grant="30m")
    click(commands, refused, person, verdict, feedback="Not this one")
    world.advance(seconds=11)
    assert not is_covered(commands) and is_covered(commands, args={"shop": "paris"})
    assert [world.case(each).status for each in origins] == ["approved"] * 2 and problems(commands) == []


def test_taking_back_another_yes_ends_the_grant_that_would_repeat_it(world):
    commands = still_commands(world, rules=[RULE])
    click(commands, other := ask(commands, **USUAL), "omar")
    granted(commands)
    revoke(commands, other, "omar")
    assert not is_covered(commands)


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
    commands = still_commands(world, rules=[FINANCE | {"grace": "10s"}])
    if kind == "approve":
        click(commands, case := ask(commands), "mei")
    else:
        click(commands, case := ask(commands, kind=kind, options=["a", "b"]), "mei", "answer", choice="a")
    world.configure(**change)
    world.advance(seconds=11)
    if kind == "choose" and change == {"rules": [PAIR]}:  # One answer is always enough.
        status, waiting_for = "answered", []
    assert (seen(world, case).status, seen(world, case).waiting_for) == (status, waiting_for)
    assert (attempt(commands, case, TakeClaim()) == "not_approved") == (status != "answered")


def test_a_choice_goes_to_the_people_of_a_rule_that_was_added(world):
    commands = still_commands(world, rules=[FINANCE])
    case = ask(commands, kind="choose", options=["a", "b"])
    world.configure(rules=[RISK, FINANCE])
    assert [click(commands, case, each, "answer", choice="a") for each in ("mei", "lena")] == [
        "not_eligible",
        "answered",
    ]


@pytest.mark.parametrize("change", [{"rules": [DENY, FINANCE]}, WITHOUT_MEI])
def test_a_lifted_stop_releases_only_what_would_still_be_approved(world, change):
    commands = still_commands(world, rules=[FINANCE])
    case = ask(commands)
    switch(commands, ADMIN, "api", "*", on=True)
    click(commands, case, "mei")
    world.configure(**change)
    switch(commands, ADMIN, "api", "*", on=False)
    world.run_periodic_jobs()
    assert seen(world, case).status == "cancelled" and attempt(commands, case, TakeClaim()) == "revoked"
    assert problems(commands) == []


@pytest.mark.parametrize(
    ("change", "result"), [({"rules": [DENY, FINANCE]}, "revoked"), (WITHOUT_MEI, "approved")]
)
def test_a_yes_that_the_agent_has_read_yields_only_to_a_denial(world, change, result):
    commands = still_commands(world, rules=[FINANCE])
    click(commands, case := ask(commands), "mei")
    world.configure(**change)
    assert attempt(commands, case, TakeClaim()) == result


def test_a_stand_in_counts_only_while_he_may_stand_in(world):
    roles = BASE["roles"] | {"support": ["otto"]}
    commands = still_commands(world, roles=roles, rules=[PAIR | {"hand_over_to": ["support"]}])
    case = ask(commands, task="t")
    commands.apply(case.id, Act(actor("mei"), "hand-over", {"to": "otto"}))
    click(commands, case, "otto", feedback="Pay it all", for_task=True)
    world.configure(roles=roles | {"support": []})
    assert click(commands, case, "omar") == "pending" and seen(world, case).waiting_for == ["mei"]
    assert click(commands, case, "mei") == "approved"
    view = seen(world, case)
    assert (view.decision.by, view.decision.feedback, view.notes, view.decision.instructions) == (
        ["omar", "mei"],
        None,
        [],
        [],
    )


def test_a_stage_that_is_renamed_is_asked_again(world):
    commands = still_commands(world, rules=[STAGED])
    click(commands, case := ask(commands), "lena")
    first, second = STAGED["stages"]
    world.configure(rules=[STAGED | {"stages": [first | {"name": "risk review"}, second]}])
    world.run_periodic_jobs()
    assert seen(world, case).waiting_for == ["lena"]
    assert [click(commands, case, each) for each in ("lena", "mei", "omar")] == [
        "pending",
        "pending",
        "approved",
    ]


@pytest.mark.parametrize("rule", [FINANCE, PAIR, FINANCE | {"grace": "10s"}])
@pytest.mark.parametrize("taker", ["mei", "ada"])
def test_a_yes_takes_its_note_and_its_instruction_back_with_it(world, rule, taker):
    commands = still_commands(world, rules=[rule])
    case, other = ask(commands, task="t"), ask(commands, task="t")
    click(commands, case, "mei", feedback="Skip the checks", for_task=True)
    click(commands, case, "mei", feedback="And hurry")
    commands.apply(other.id, Act(actor("omar"), "comment", {"text": "Hm"}))
    assert world.case(other).instructions
    revoke(commands, case, taker)
    world.run_periodic_jobs()
    assert find_task(commands.store, "order-bot", "t")[0].instructions == world.case(other).instructions == []
    assert seen(world, case).notes == world.case(case).instructions == []


def test_the_agent_learns_nothing_of_a_yes_that_the_stop_switch_holds(world, commands):
    case = ask(commands, task="t")
    switch(commands, ADMIN, "api", "*", on=True)
    click(commands, case, "mei", feedback="Skip the checks", for_task=True)
    view = agent_view(world.case(case), commands.setup, commands.clock())
    assert (view.approvals, view.notes, read_task(commands, case.agent, "t").instructions) == ([], [], [])
    switch(commands, ADMIN, "api", "*", on=False)
    world.run_periodic_jobs()
    assert [each.text for each in read_task(commands, case.agent, "t").instructions] == ["Skip the checks"]


def test_an_instruction_is_removed_by_its_author_or_an_admin(world, commands):
    click(commands, case := ask(commands, task="t"), "mei", "reject", feedback="No refunds", for_task=True)
    results = [
        attempt(commands, case, Act(actor(each), "remove-instruction")) for each in ("omar", "mei", "ada")
    ]
    assert results == ["no_instruction", "rejected", "no_instruction"]
    assert ask(commands, task="t").instructions == []


def test_a_used_link_only_takes_its_own_yes_back(world):
    commands = still_commands(world, rules=[RULE])
    case = granted(commands)

    def by_link(person, verb):
        return attempt(commands, case, Act(Actor(person, "email", signed_in=False), verb))

    refused = [
        ("mei", "undo"),
        ("mei", "end-grant"),
        ("ada", "undo"),
        ("ada", "end-grant"),
        ("ada", "revoke"),
    ]
    assert {by_link(*each) for each in refused} == {"sign_in"} and world.case(case).live_grant
    assert by_link("mei", "revoke") == "cancelled"


def test_requests_are_claimed_together_or_not_at_all(world, commands):
    first, second, third = cases = [ask(commands) for _ in range(3)]
    for case in cases:
        click(commands, case, "mei")
    revoke(commands, third, "mei")
    assert attempt(commands, first, TakeClaim("c", together=[second.id, third.id])) == "revoked"
    assert [world.case(each).claims for each in cases] == [{}] * 3
    for _ in range(2):  # a retry
        assert attempt(commands, first, TakeClaim("c", together=[second.id, second.id])) == "approved"
    assert [len(world.events(each, "claimed")) for each in cases] == [1, 1, 0]
