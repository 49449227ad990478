"""A request that nothing can act on any more is withdrawn."""

import pytest

from handraise.bot.api import agents
from handraise.model.commands import Report, TakeClaim
from handraise.util import exact_json
from handraise.util.problem import Problem
from tests.commands import approved, ask, decide, still_commands
from tests.fakes.waiting import eventually


def test_a_replaced_request_is_withdrawn_and_its_card_says_so(world, slack):
    world.start()
    first = world.submit(args={"amount": 1200})
    card = slack.expect_card("C0FIN")
    world.submit(args={"amount": 600}, revises=first["id"])
    eventually(lambda: "the agent replaced it" in card.text and not card.buttons)
    assert world.decide(first).status_code == 409
    assert world.read(first)["decision"]["withdrawn"] == "replaced"


def test_of_a_request_and_its_revisions_only_the_last_can_be_claimed(world):
    commands = still_commands(world)
    first = approved(commands, args={"amount": 1200})
    second, third = (approved(commands, args={"amount": n}, revises=first.id) for n in (600, 300))
    for old in (first, second):
        with pytest.raises(Problem, match="was replaced by"):
            commands.apply(old.id, TakeClaim())
    assert commands.store.redis.zrange("handraise:index:unclaimed:order-bot", 0, -1) == [third.id]
    assert commands.apply(third.id, TakeClaim()).claims


def test_what_was_claimed_is_replaced_only_if_it_failed(world):
    commands = still_commands(world)
    first = commands.apply(approved(commands).id, TakeClaim())
    with pytest.raises(Problem, match="already claimed"):
        ask(commands, revises=first.id)
    commands.apply(first.id, Report(ok=False))
    assert ask(commands, revises=first.id).is_open


def test_a_refused_or_repeated_revision_withdraws_nothing(world):
    commands = still_commands(world, rules=[{"name": "r", "when": "args.n > 0", "steps": [{"to": ["mei"]}]}])
    first = ask(commands, args={"n": 1})
    with pytest.raises(Problem, match="cannot judge"):
        ask(commands, revises=first.id)
    assert world.case(first).is_open
    second, again = (ask(commands, args={"n": 2}, revises=first.id, key="k") for _ in range(2))
    assert again.id == second.id and decide(commands, second).status == "approved"


@pytest.mark.parametrize(
    ("ending", "fields", "status"),
    [
        ("succeeded", {"key": "refund-1"}, "cancelled"),
        ("failed", {"key": "random-1"}, "cancelled"),
        ("failed", {"key": "refund-1"}, "pending"),
        ("failed", {"checkpoint": {"order": 1}}, "pending"),
    ],
)
def test_an_ended_task_leaves_open_only_what_a_later_process_can_take_up(world, ending, fields, status):
    commands = still_commands(world)
    case = ask(commands, task="t", **fields)
    agents.update_task(commands, "order-bot", exact_json.dumps({"task": "t", "status": ending}))
    later = ask(commands, task="t")
    world.advance(seconds=1)
    assert world.case(case).status == status
    assert decide(commands, later).status == "approved"
