"""Learned rules: proposed from answers, decided by admins, capped, and ended."""

import json
from contextlib import closing
from functools import partial

import pytest

from handraise.bot.commands.access import OPERATOR
from handraise.bot.learning.proposals import propose_rules
from handraise.bot.learning.rules import list_learned, revoke
from handraise.model.commands import Tick
from handraise.routing.autonomy.answers import treatment
from handraise.util.problem import Problem
from tests.bot.web.browsing import Visitor
from tests.commands import ADMIN
from tests.fakes.waiting import eventually

DAY = 86400
BUSY = {
    "kind": "choose",
    "action": "dialog",
    "title": "出现了弹窗",
    "args": {"text": "系统繁忙"},
    "options": ["重试", "取消"],
    "trigger": "exception",
}


def teach(office, choices=("重试",) * 5, **fields):
    for number, choice in enumerate(choices):
        office.answer(office.ask(**{**BUSY, "task": f"past-{number}", **fields}), choice=choice)


def learn(office, **answer):
    teach(office)
    (proposal,) = office.proposals()
    office.answer(proposal, person="ada", **answer)
    return list_learned(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock())[0]


def test_an_admin_approves_a_proposal_in_chat_and_the_question_stops(world, slack):
    world.start()
    for number in range(5):
        world.decide(world.submit(**BUSY, task=f"t{number}"), verdict="answer", choice="重试")
    propose_rules(world.commands)
    card = slack.expect_card(to="U_ADA", containing="系统繁忙")
    assert "decided 5 as people did and 0 otherwise" in card.text
    assert world.submit(**BUSY, task="early")["status"] == "pending"
    (rule,) = list_learned(world.commands.store, world.commands.setup, OPERATOR, world.commands.clock())
    assert world.decide(rule.proposal, "mei").status_code in (403, 404)
    card.click("U_ADA", "Approve")
    eventually(
        lambda: (
            list_learned(world.commands.store, world.commands.setup, OPERATOR, world.commands.clock())[
                0
            ].status
            == "active"
        )
    )
    decision = world.submit(**BUSY, task="later")["decision"]
    assert (decision["choice"], decision["via"], decision["by"]) == ("重试", "rule", [])


def test_the_cap_holds_per_task_and_an_admin_may_change_it(office):
    assert learn(office, args={"Most times per task": 2}).cap == 2
    for task in ("a", "b", None):
        assert [office.ask(**BUSY, task=task).is_open for _ in range(3)] == [False, False, True]


def test_a_rule_covers_only_its_own_question(office):
    learn(office)
    assert [office.ask(**BUSY, task="a").is_open for _ in range(4)] == [False, False, False, True]
    earlier = office.ask(**BUSY | {"title": "?"}, task="told")
    office.answer(earlier, choice="取消", feedback="Never retry here", for_task=True)
    for other in (
        {"agent": "other-bot"},
        {"args": {"text": "余额不足"}},
        {"options": ["重试", "取消", "删除"]},
        {"risk": "critical"},
        {"trigger": "ambiguous"},
        {"task": "told"},
        {"revises": earlier.id},
    ):
        assert office.ask(**BUSY | other).is_open, other


@pytest.mark.parametrize(
    ("rule", "fields", "choices"),
    [
        ({}, {}, ["重试"] * 4),
        ({}, {}, ["取消", "重试", "取消"] + ["重试"] * 5),
        ({}, {"risk": "critical"}, ["重试"] * 5),
        ({}, {"trigger": "verification"}, ["重试"] * 5),
        ({}, {"args": {"password": "hunter2"}}, ["重试"] * 5),
        ({"approvals": 2}, {}, ["重试"] * 5),
        ({"learning": {"propose": False}}, {}, ["重试"] * 5),
        ({"learning": {"never": "dialog"}}, {}, ["重试"] * 5),
    ],
)
def test_nothing_is_proposed_in_doubt(office, rule, fields, choices):
    office.rule(**rule)
    teach(office, choices, **fields)
    assert office.proposals() == []


def test_a_form_is_learned_unless_it_has_a_secret(office):
    for secret in (True, False):
        form = {"type": "object", "properties": {"depot": {"type": "string", "writeOnly": secret}}}
        for _ in range(5):
            office.answer(office.ask(kind="input", form=form), values={"depot": "North"})
    (proposal,) = office.proposals()
    assert "decided 3 as people did and 0 otherwise, and left 2" in proposal.request.reasoning
    office.answer(proposal, person="ada")
    assert office.ask(kind="input", form=form).decision.values == {"depot": "North"}


def test_a_learned_approval_holds_only_in_the_same_context_and_for_the_same_element(office):
    usual = {"suggested": "确认", "context": {"Window": "Orders"}, "task": "t"}
    for _ in range(5):
        office.answer(office.ask(**usual))
    office.answer(office.proposals()[0], person="ada")
    assert office.ask(**usual).status == "approved"
    assert office.ask(**usual | {"suggested": "取消"}).is_open
    assert office.ask(**usual | {"requester": "lena"}).is_open
    assert office.ask(**usual | {"context": {"Window": "Delete account"}}).is_open


def test_a_proposal_shows_where_people_differed(office):
    teach(office, ["取消"] + ["重试"] * 9)
    assert "decided 9 as people did and 1 otherwise" in office.proposals()[0].request.reasoning


def test_a_proposal_is_made_once_and_withdrawn_if_people_change_their_minds(office):
    teach(office)
    (proposal,) = office.proposals()
    teach(office, ["重试"])
    assert office.proposals() == [proposal]
    teach(office, ["取消"])
    assert office.proposals() == []
    assert list_learned(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock()) == []


def test_neither_silence_nor_a_no_learns_anything(office):
    teach(office)
    (proposal,) = office.proposals()
    office.wait(8 * DAY)
    assert office.commands.apply(proposal.id, Tick()).status == "expired"
    assert learn(office, verdict="reject").status == "declined"
    teach(office)
    assert office.proposals() == []


def test_a_rule_expires_and_does_not_outlive_a_change_to_its_config_rule(office):
    office.rule()
    learn(office)
    office.rule(steps=[{"to": ["risk"]}])
    assert office.ask(**BUSY).is_open
    assert (
        list_learned(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock())[
            0
        ].status
        == "suspended"
    )
    office.rule(autonomy="deny")
    assert office.ask(**BUSY).status == "rejected"
    office.rule()
    office.wait(29 * DAY)
    assert not office.ask(**BUSY).is_open
    office.wait(2 * DAY)
    assert office.ask(**BUSY).is_open
    assert list_learned(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock()) == []


def test_the_commands_list_and_revoke(office):
    assert "No rule" in office.command("learned", "list")
    rule = learn(office)
    assert "出现了弹窗 (text: 系统繁忙) → 重试" in office.command("learned", "list")
    assert "revoked" in office.command("learned", "revoke", rule.id)
    assert office.ask(**BUSY).is_open
    assert json.loads(office.command("learned", "list", "--json"))[0]["status"] == "revoked"
    with pytest.raises(Problem, match="no such learned rule"):
        revoke(office.commands, ADMIN, "web", "lr_0")


def refund(office, amount, **args):
    args = {"order": f"o-{amount}", "amount": amount, "currency": "CNY", **args}
    return office.ask(args=args, undo_for=60)


def test_a_clean_history_moves_an_action_down_a_tier_within_what_was_approved(office):
    office.wait(DAY - office.commands.clock() % DAY)
    office.rule(learning={"clean_approvals": 8})
    for amount in range(10, 90, 10):
        assert office.proposals() == []
        office.answer(refund(office, amount))
    (proposal,) = office.proposals()
    shown = {name: proposal.args[f"args.{name}"] for name in ("order", "amount", "currency")}
    assert shown == {"order": "Any text", "amount": "10 … 80", "currency": "CNY"}
    office.answer(proposal, person="ada")
    for amount, args in [(81, {}), (-10, {}), ("20", {}), (20, {"currency": "USD"}), (20, {"to": "x"})]:
        assert refund(office, amount, **args).is_open
    assert [treatment(refund(office, 25)) for _ in range(9)] == ["notify"] * 8 + ["ask"]
    office.wait(DAY)
    office.undo(refund(office, 25))
    assert refund(office, 25).is_open
    assert [
        (each.status, each.by)
        for each in list_learned(
            office.commands.store, office.commands.setup, OPERATOR, office.commands.clock()
        )
    ] == [("revoked", ["mei"])]


def test_a_no_to_what_a_tier_rule_covers_ends_it(office):
    office.wait(DAY - office.commands.clock() % DAY)
    office.rule(learning={"clean_approvals": 5})
    for amount in range(1, 6):
        office.answer(refund(office, amount))
    office.answer(office.proposals()[0], person="ada", args={"Most times per day": 1})
    office.answer(refund(office, 900), "reject")
    assert not refund(office, 2).is_open
    office.answer(refund(office, 3), "reject")
    assert (
        list_learned(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock())[
            0
        ].status
        == "revoked"
    )


def test_a_learned_rule_stays_within_its_config_rules_budget(office):
    office.rule(autonomy="allow", budget={"limit": 1})
    learn(office)
    assert [office.ask(**BUSY, task="a").is_open for _ in range(2)] == [False, True]


def test_all_that_is_kept_expires(office):
    office.rule(budget={"limit": 9})
    office.answer(office.ask(confidence=1))
    learn(office)
    office.ask(**BUSY, task="a")
    redis = office.commands.store.redis
    for family in ("learned", "evidence", "used", "calibration"):
        keys = redis.keys(f"handraise:{family}:*")
        assert keys
        assert all(redis.ttl(key) > 0 for key in keys)


def test_the_page_of_a_proposal_says_what_became_of_its_rule(world):
    world.start()
    for number in range(5):
        world.decide(world.submit(**BUSY, task=f"t{number}"), verdict="answer", choice="重试")
    propose_rules(world.commands)
    (rule,) = eventually(
        lambda: list_learned(world.commands.store, world.commands.setup, OPERATOR, world.clock())
    )
    with closing(Visitor(world, "ada")) as ada:
        page = partial(ada.read, f"/requests/{rule.proposal}")
        assert "not proposed again for 30 days" in page()
        ada.submit("/operations/stop", agent="*", state="on")
        world.decide(rule.proposal, "ada")
        assert "takes effect when the stop switch is lifted" in page() and "held back" not in page()
        ada.submit("/operations/stop", agent="*", state="off")
        assert "in force until" in page()
        world.configure(rules=[{"name": "default", "steps": [{"to": ["risk"]}]}])
        assert "It has no effect, since the config has changed" in page() and "in force" not in page()
        ada.submit("/insights/revoke", rule=rule.id)
        assert "revoked by ada" in page()
