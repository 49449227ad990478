"""What a grant covers, who can give one, and all that ends it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from handraise.bot.api.agents import update_task
from handraise.bot.commands.stop_switch import switch
from handraise.engine import grant_wording
from handraise.engine.actions.grant import offer
from handraise.engine.rule import Rule
from handraise.model.commands import Act, Actor, Answer, Decide, TakeClaim
from handraise.model.request import Request
from handraise.routing.autonomy.answers import by_people
from tests.bot.audit.test_recovery import back_up, periodic_jobs, problems
from tests.bot.commands.test_revoke import attempt, card, click, revoke, seen
from tests.commands import ADMIN, actor, ask, still_commands
from tests.world import BASE

RULE = {"name": "shops", "steps": [{"to": ["finance"]}], "grants": {"max": "1h", "same": ["args.shop"]}}
USUAL = {"args": {"shop": "berlin", "amount": 5}, "task": "run-1", "requester": "otto", "undo_for": 60}


@pytest.fixture
def commands(world):
    return still_commands(world, rules=[RULE])


def granted(commands, person="mei", **fields):
    case = ask(commands, **USUAL | fields)
    assert click(commands, case, person, grant="30m") == "approved"
    return case


def is_covered(commands, **fields):
    case = ask(commands, **USUAL | fields)
    return case.decision is not None and case.decision.via == "grant"


def test_it_covers_what_its_card_says_and_nothing_else(world, commands):
    origin = ask(commands, **USUAL)
    terms = (
        "each later refund by order-bot, in this task, on behalf of otto,"
        " with the same shop (berlin), whatever its other arguments, unless it is critical"
    )
    text, buttons = card(world, origin)
    assert terms in text and buttons == ["Approve", "Reject", "Respond…", "Approve for 30 min"]
    assert click(commands, origin, "mei", grant="30m") == "approved"
    assert terms in card(world, origin)[0] and card(world, origin)[1] == ["End grant", "Undo"]

    use = ask(commands, **USUAL | {"args": {"shop": "berlin", "amount": 900}})
    decision = seen(world, use).decision
    assert (decision.status, decision.via, decision.by, decision.grant) == (
        "approved", "grant", ["mei"], origin.id,
    )  # fmt: skip
    assert not by_people(use) and attempt(commands, use, TakeClaim()) == "approved"
    for other in (
        {"args": {"shop": "paris"}}, {"args": {}}, {"task": "run-2"}, {"task": None}, {"requester": "lena"},
        {"action": "pay"}, {"risk": "critical"},
        {"kind": "choose", "options": ["a", "b"], "undo_for": None},
    ):  # fmt: skip
        assert not is_covered(commands, **other), other
    assert commands.submit("other-bot", Request("refund", "Refund?", **USUAL))[0].is_open


def use_of(world):
    return ask(world.commands, **USUAL)


def act(world, case, person, verb):
    world.commands.apply(case.id, Act(actor(person), verb))


ENDED_TASK = '{"task": "run-1", "status": "succeeded"}'
WITHOUT_MEI = BASE["roles"] | {"finance": ["omar"]}
ENDINGS = {
    "its time": ("expired", lambda world, _: setattr(world.clock, "offset", 1800)),
    "its giver": ("revoked", lambda world, origin: act(world, origin, "mei", "end-grant")),
    "an admin": ("revoked", lambda world, origin: act(world, origin, "ada", "end-grant")),
    "its yes taken back": ("revoked", lambda world, origin: act(world, origin, "mei", "revoke")),
    "a use taken back": ("revoked", lambda world, _: act(world, use_of(world), "mei", "revoke")),
    "a use undone": ("revoked", lambda world, _: act(world, use_of(world), "otto", "undo")),
    "a stop": ("stopped", lambda world, _: [switch(world.commands, ADMIN, "web", "*", on=n) for n in (1, 0)]),
    "its task": ("task_ended", lambda world, _: update_task(world.commands, "order-bot", ENDED_TASK)),
    "a new role": ("not_eligible", lambda world, _: world.configure(roles=WITHOUT_MEI)),
    "a new rule": ("rule_changed", lambda world, _: world.configure(rules=[RULE | {"grants": {"max": 9}}])),
}


@pytest.mark.parametrize("cause", ENDINGS)
def test_it_ends_at_once_and_for_good(world, commands, cause):
    origin, (reason, end) = granted(commands), ENDINGS[cause]
    assert is_covered(commands)
    end(world, origin)
    assert not is_covered(commands)  # before any timer has run
    world.run_periodic_jobs()
    assert [each.detail["reason"] for each in world.events(origin, "grant_ended")] == [reason]
    assert "End grant" not in card(world, origin)[1] and "also approves" not in card(world, origin)[0]
    world.configure(roles=BASE["roles"], rules=[RULE])
    assert not is_covered(commands) and problems(commands) == []


def test_a_refused_grant_approves_nothing(world):
    large = {"name": "large", "when": "args.amount > 100", "steps": [{"to": ["lena"]}]}
    staged = {"name": "staged", "when": "action == 'staged'", "grants": {"max": "1h"}}
    staged["stages"] = [{"name": "a", "steps": [{"to": ["mei"]}]}, large]
    plain = {"name": "plain", "when": "action == 'plain'", "steps": [{"to": ["mei"]}]}
    commands = still_commands(world, rules=[staged, plain, RULE | {"hand_over_to": ["lena"]}])
    for fields, answer in [
        ({}, {"grant": "2h"}), ({}, {"grant": "30"}), ({}, {"grant": "0s"}), ({}, {"grant": ""}),
        ({"editable": ["amount"]}, {"args": {"amount": 6}}), ({}, {"verdict": "reject"}), ({"args": {}}, {}),
        ({"risk": "critical"}, {}), ({"action": "plain"}, {}),
        ({"action": "staged", "args": {"amount": 500}}, {}),
    ]:  # fmt: skip
        case = ask(commands, **USUAL | fields)
        assert click(commands, case, "mei", **{"grant": "5m"} | answer) == "invalid", (fields, answer)
        assert (seen(world, case).status, seen(world, case).approvals) == ("pending", [])
    case, yes = ask(commands, **USUAL), Answer("approve", 1, grant="5m")
    assert attempt(commands, case, Decide(Actor("mei", "email", signed_in=False), yes, True)) == "sign_in"
    assert attempt(commands, case, Decide(actor("mei"), yes, True, saw_terms="old")) == "stale"
    commands.apply(case.id, Act(actor("mei"), "hand-over", {"to": "lena"}))
    assert click(commands, case, "lena", grant="5m") == "invalid"

    granted(commands, action="staged")
    assert is_covered(commands, action="staged") and not is_covered(
        commands, action="staged", args={"amount": 500}
    )
    switch(commands, ADMIN, "web", "*", on=True)
    assert click(commands, ask(commands, **USUAL), "mei", grant="5m") == "stopped"


def test_it_covers_only_what_its_giver_could_decide_within_the_budget(world):
    steps = [{"to": [{"from": "args.owner", "among": ["finance"]}]}]
    commands = still_commands(world, rules=[RULE | {"steps": steps, "budget": {"limit": 10, "of": "amount"}}])
    args = USUAL["args"] | {"owner": "mei"}
    assert "within the budget" in card(world, granted(commands, args=args))[0]
    assert not is_covered(commands, args=args | {"owner": "omar"})
    assert [is_covered(commands, args=args) for _ in range(3)] == [True, True, False]


def test_someone_who_was_escalated_to_can_give_one(world):
    commands = still_commands(world, rules=[RULE | {"steps": [{"to": ["mei"]}, {"to": ["lena"]}]}])
    case = ask(commands, **USUAL)
    commands.apply(case.id, Act(actor("mei"), "escalate"))
    assert click(commands, case, "lena", grant="5m") == "approved" and is_covered(commands)
    assert attempt(commands, case, Act(actor("mei"), "end-grant")) == "forbidden"


def test_it_waits_out_the_grace_and_goes_with_a_yes_that_is_taken_back(world):
    commands = still_commands(world, rules=[RULE | {"grace": "10s"}])
    case = ask(commands, **USUAL)
    for grant in ("5m", None):
        click(commands, case, "mei", grant=grant)
        assert not is_covered(commands)
        if grant:
            revoke(commands, case, "mei")
    world.advance(seconds=11)
    assert seen(world, case).status == "approved" and not is_covered(commands)
    click(commands, ask(commands, **USUAL), "mei", grant="5m")
    world.advance(seconds=11)
    assert is_covered(commands)


def test_no_use_follows_its_end(world, commands):
    start = threading.Barrier(2)

    def at_once(work):
        start.wait()
        return work()

    with ThreadPoolExecutor(2) as pool:
        for _ in range(40):
            origin = granted(commands)
            end = Act(actor("mei"), "end-grant")
            list(pool.map(at_once, [lambda: use_of(world), lambda o=origin, e=end: commands.apply(o.id, e)]))
    periodic_jobs(commands)
    assert problems(commands) == []


def test_a_restore_brings_no_grant_back_and_the_record_notices_one_that_came_back(world, commands):
    origin = granted(commands)
    periodic_jobs(commands)
    restore, key = back_up(commands), f"handraise:case:{origin.id}"
    stored, scope = commands.store.redis.get(key), world.case(origin).grant.scope
    commands.apply(origin.id, Act(actor("mei"), "end-grant"))
    periodic_jobs(commands)
    restore()
    periodic_jobs(commands)
    switch(commands, ADMIN, "web", "*", on=False)
    assert not is_covered(commands) and problems(commands) == []
    commands.store.redis.set(key, stored)
    commands.store.redis.zadd(f"handraise:index:grant-scope:{scope}", {origin.id: 0})
    assert is_covered(commands)
    periodic_jobs(commands)
    found = " ".join(problems(commands))
    assert "which was over" in found and "yet that is in force" in found


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"approvals": 2}, "several approvals"),
        ({"grants": {"max": "1h", "same": "shop"}}, "args.NAME"),
        ({"grants": {}}, "max"),
    ],
)
def test_a_rule_whose_grants_cannot_work_is_refused(fault, words):
    with pytest.raises(ValidationError, match=words):
        Rule(**RULE | fault)


def test_one_for_any_action_covers_its_task_and_shows_the_rules_warning(world):
    warning = {"en": "This runs the project's code.", "zh-CN": "这会运行项目的代码。"}
    grants = {"max": "8h", "any_action": True, "warning": warning}
    commands = still_commands(world, rules=[RULE | {"grants": grants}])
    origin = ask(commands, **USUAL)
    terms = grant_wording.covers(origin, [], commands.setup.router)
    assert str(terms).startswith("each later action by order-bot that counts as")
    assert str(terms).endswith(". This runs the project's code") and "。这会运行" in terms.text("zh-CN")
    assert click(commands, origin, "mei", grant="8h") == "approved"
    assert is_covered(commands, action="payout")
    assert not is_covered(commands, task="run-2")
    assert offer(ask(commands, **USUAL | {"task": None}), commands.setup.router) is None
