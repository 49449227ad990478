"""What a grant covers, who can give one, and all that ends it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from handraise.bot.api.agents import update_task
from handraise.bot.commands.stop_switch import switch
from handraise.engine.rule import Rule
from handraise.model.commands import Act, Actor, Answer, Decide, TakeClaim
from handraise.model.request import Request
from handraise.routing.autonomy.answers import by_people
from tests.bot.audit.test_recovery import back_up, chores, problems
from tests.bot.commands.test_revoke import attempt, card, click, revoke, seen
from tests.commands import ADMIN, actor, ask, still_desk
from tests.world import BASE

RULE = {"name": "shops", "steps": [{"to": ["finance"]}], "grants": {"max": "1h", "same": ["args.shop"]}}
USUAL = {"args": {"shop": "berlin", "amount": 5}, "task": "run-1", "requester": "otto", "undo_for": 60}


@pytest.fixture
def desk(world):
    return still_desk(world, rules=[RULE])


def granted(desk, person="mei", **fields):
    case = ask(desk, **USUAL | fields)
    assert click(desk, case, person, grant="30m") == "approved"
    return case


def is_covered(desk, **fields):
    case = ask(desk, **USUAL | fields)
    return case.decision is not None and case.decision.via == "grant"


def test_it_covers_what_its_card_says_and_nothing_else(world, desk):
    origin = ask(desk, **USUAL)
    terms = (
        "each later refund by order-bot under the rule shops, in this task, on behalf of otto,"
        " with the same shop (berlin), whatever its other arguments, unless it is critical"
    )
    text, buttons = card(world, origin)
    assert terms in text and buttons == ["Approve", "Reject", "Respond…", "Approve for 30 min"]
    assert click(desk, origin, "mei", grant="30m") == "approved"
    assert terms in card(world, origin)[0] and card(world, origin)[1] == ["End grant", "Undo"]

    use = ask(desk, **USUAL | {"args": {"shop": "berlin", "amount": 900}})
    decision = seen(world, use).decision
    assert (decision.status, decision.via, decision.by, decision.grant) == (
        "approved", "grant", ["mei"], origin.id,
    )  # fmt: skip
    assert not by_people(use) and attempt(desk, use, TakeClaim()) == "approved"
    for other in (
        {"args": {"shop": "paris"}}, {"args": {}}, {"task": "run-2"}, {"task": None}, {"requester": "lena"},
        {"action": "pay"}, {"risk": "critical"},
        {"kind": "choose", "options": ["a", "b"], "undo_for": None},
    ):  # fmt: skip
        assert not is_covered(desk, **other), other
    assert desk.submit("other-bot", Request("refund", "Refund?", **USUAL))[0].is_open


def use_of(world):
    return ask(world.desk, **USUAL)


def act(world, case, person, verb):
    world.desk.apply(case.id, Act(actor(person), verb))


ENDED_TASK = '{"task": "run-1", "status": "succeeded"}'
WITHOUT_MEI = BASE["roles"] | {"finance": ["omar"]}
ENDINGS = {
    "its time": ("expired", lambda world, _: setattr(world.clock, "offset", 1800)),
    "its giver": ("revoked", lambda world, origin: act(world, origin, "mei", "end-grant")),
    "an admin": ("revoked", lambda world, origin: act(world, origin, "ada", "end-grant")),
    "its yes taken back": ("revoked", lambda world, origin: act(world, origin, "mei", "revoke")),
    "a use taken back": ("revoked", lambda world, _: act(world, use_of(world), "mei", "revoke")),
    "a use undone": ("revoked", lambda world, _: act(world, use_of(world), "otto", "undo")),
    "a stop": ("stopped", lambda world, _: [switch(world.desk, ADMIN, "web", "*", on=n) for n in (1, 0)]),
    "its task": ("task_ended", lambda world, _: update_task(world.desk, "order-bot", ENDED_TASK)),
    "a new role": ("not_eligible", lambda world, _: world.configure(roles=WITHOUT_MEI)),
    "a new rule": ("rule_changed", lambda world, _: world.configure(rules=[RULE | {"grants": {"max": 9}}])),
}


@pytest.mark.parametrize("cause", ENDINGS)
def test_it_ends_at_once_and_for_good(world, desk, cause):
    origin, (reason, end) = granted(desk), ENDINGS[cause]
    assert is_covered(desk)
    end(world, origin)
    assert not is_covered(desk)  # before any timer has run
    world.run_chores()
    assert [each.detail["reason"] for each in world.events(origin, "grant_ended")] == [reason]
    assert "End grant" not in card(world, origin)[1] and "also approves" not in card(world, origin)[0]
    world.configure(roles=BASE["roles"], rules=[RULE])
    assert not is_covered(desk) and problems(desk) == []


def test_a_refused_grant_approves_nothing(world):
    large = {"name": "large", "when": "args.amount > 100", "steps": [{"to": ["lena"]}]}
    staged = {"name": "staged", "when": "action == 'staged'", "grants": {"max": "1h"}}
    staged["stages"] = [{"name": "a", "steps": [{"to": ["mei"]}]}, large]
    plain = {"name": "plain", "when": "action == 'plain'", "steps": [{"to": ["mei"]}]}
    desk = still_desk(world, rules=[staged, plain, RULE | {"hand_over_to": ["lena"]}])
    for fields, answer in [
        ({}, {"grant": "2h"}), ({}, {"grant": "30"}), ({}, {"grant": "0s"}), ({}, {"grant": ""}),
        ({"editable": ["amount"]}, {"args": {"amount": 6}}), ({}, {"verdict": "reject"}), ({"args": {}}, {}),
        ({"risk": "critical"}, {}), ({"action": "plain"}, {}),
        ({"action": "staged", "args": {"amount": 500}}, {}),
    ]:  # fmt: skip
        case = ask(desk, **USUAL | fields)
        assert click(desk, case, "mei", **{"grant": "5m"} | answer) == "invalid", (fields, answer)
        assert (seen(world, case).status, seen(world, case).approvals) == ("pending", [])
    case, yes = ask(desk, **USUAL), Answer("approve", 1, grant="5m")
    assert attempt(desk, case, Decide(Actor("mei", "email", signed_in=False), yes, True)) == "sign_in"
    assert attempt(desk, case, Decide(actor("mei"), yes, True, saw_terms="old")) == "stale"
    desk.apply(case.id, Act(actor("mei"), "hand-over", {"to": "lena"}))
    assert click(desk, case, "lena", grant="5m") == "invalid"

    granted(desk, action="staged")
    assert is_covered(desk, action="staged") and not is_covered(desk, action="staged", args={"amount": 500})
    switch(desk, ADMIN, "web", "*", on=True)
    assert click(desk, ask(desk, **USUAL), "mei", grant="5m") == "stopped"


def test_it_covers_only_what_its_giver_could_decide_within_the_budget(world):
    steps = [{"to": [{"from": "args.owner", "among": ["finance"]}]}]
    desk = still_desk(world, rules=[RULE | {"steps": steps, "budget": {"limit": 10, "of": "amount"}}])
    args = USUAL["args"] | {"owner": "mei"}
    assert "within the rule's budget" in card(world, granted(desk, args=args))[0]
    assert not is_covered(desk, args=args | {"owner": "omar"})
    assert [is_covered(desk, args=args) for _ in range(3)] == [True, True, False]


def test_someone_who_was_escalated_to_can_give_one(world):
    desk = still_desk(world, rules=[RULE | {"steps": [{"to": ["mei"]}, {"to": ["lena"]}]}])
    case = ask(desk, **USUAL)
    desk.apply(case.id, Act(actor("mei"), "escalate"))
    assert click(desk, case, "lena", grant="5m") == "approved" and is_covered(desk)
    assert attempt(desk, case, Act(actor("mei"), "end-grant")) == "forbidden"


def test_it_waits_out_the_grace_and_goes_with_a_yes_that_is_taken_back(world):
    desk = still_desk(world, rules=[RULE | {"grace": "10s"}])
    case = ask(desk, **USUAL)
    for grant in ("5m", None):
        click(desk, case, "mei", grant=grant)
        assert not is_covered(desk)
        if grant:
            revoke(desk, case, "mei")
    world.advance(seconds=11)
    assert seen(world, case).status == "approved" and not is_covered(desk)
    click(desk, ask(desk, **USUAL), "mei", grant="5m")
    world.advance(seconds=11)
    assert is_covered(desk)


def test_no_use_follows_its_end(world, desk):
    start = threading.Barrier(2)

    def at_once(work):
        start.wait()
        return work()

    with ThreadPoolExecutor(2) as pool:
        for _ in range(40):
            origin = granted(desk)
            end = Act(actor("mei"), "end-grant")
            list(pool.map(at_once, [lambda: use_of(world), lambda o=origin, e=end: desk.apply(o.id, e)]))
    chores(desk)
    assert problems(desk) == []


def test_a_restore_brings_no_grant_back_and_the_record_notices_one_that_came_back(world, desk):
    origin = granted(desk)
    chores(desk)
    restore, key = back_up(desk), f"handraise:case:{origin.id}"
    stored, scope = desk.store.redis.get(key), world.case(origin).grant.scope
    desk.apply(origin.id, Act(actor("mei"), "end-grant"))
    chores(desk)
    restore()
    chores(desk)
    switch(desk, ADMIN, "web", "*", on=False)
    assert not is_covered(desk) and problems(desk) == []
    desk.store.redis.set(key, stored)
    desk.store.redis.zadd(f"handraise:index:grant-scope:{scope}", {origin.id: 0})
    assert is_covered(desk)
    chores(desk)
    found = " ".join(problems(desk))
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
