"""Budgets, the bands of confidence, and calibration, through the command handler."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from ruamel.yaml import YAML

from handraise.bot.commands import autonomy
from handraise.model.commands import Cancel, Tick
from handraise.routing.autonomy.answers import treatment
from handraise.routing.autonomy.evaluate import CHECK

# Fourteen clean answers show a precision of 0.8.
CALIBRATED = {"autonomy": "confidence", "precision": 0.8}
NEVER, ALWAYS = {"check_share": 1e-15}, {"check_share": 1}


def refund(office, amount, **fields):
    return office.ask(args={"amount": amount}, **fields)


def test_a_budget_is_exact_when_many_ask_at_once(world):
    rule = {"name": "r", "autonomy": "allow", "budget": {"of": "amount", "limit": 3}}
    world.start(rules=[rule])
    with ThreadPoolExecutor(20) as pool:
        views = list(pool.map(lambda _: world.submit(args={"amount": Decimal("0.1")}), range(60)))
    assert sorted(view["status"] for view in views) == ["approved"] * 30 + ["pending"] * 30
    assert world.submit("other-bot", args={"amount": 3})["status"] == "approved"


def test_a_request_that_others_overtake_tries_again_only_if_the_budget_is_spent(office, monkeypatch):
    office.rule(autonomy="allow", budget={"of": "amount", "limit": 10})
    ruling, rulings, others = autonomy.ruling, [], []

    def overtaken(*arguments):
        rulings.append(found := ruling(*arguments))
        if others:
            refund(office, others.pop(), task="run")
        return found

    monkeypatch.setattr(autonomy, "ruling", overtaken)
    refund(office, 0, task="run")
    for other, status, judged in ((3, "approved", 2), (2, "pending", 3)):
        rulings.clear()
        others.append(other)
        assert (refund(office, 3, task="run").status, len(rulings)) == (status, judged)
    assert [refund(office, amount).status for amount in (3, 2)] == ["pending", "approved"]


def test_no_odd_amount_gets_round_a_budget(office):
    office.rule(autonomy="notify", budget={"of": "amount", "limit": 100})
    for odd in (-50, "5", True, None, [5]):
        assert refund(office, odd).is_open
    assert "not a number" in office.ask().basis
    assert refund(office, 100, key="once").status == "approved"
    assert refund(office, 100, key="once").status == "approved"
    assert refund(office, -50).is_open
    assert refund(office, Decimal("1e-60")).basis == "This would go over the budget of 100 per day."


def test_only_what_goes_ahead_unasked_is_spent(office):
    office.rule(autonomy="allow", budget={"of": "amount", "limit": 100})
    office.answer(refund(office, 101))
    office.ask(kind="notify", args={"amount": 100})
    assert [refund(office, amount).status for amount in (60, 41, 40)] == ["approved", "pending", "approved"]


def test_a_budget_starts_again_at_the_configs_midnight(office):
    office.world.write(timezone="Asia/Shanghai")
    office.rule(autonomy="allow", budget={"limit": 1})
    office.wait(
        datetime(2031, 3, 1, 7, tzinfo=ZoneInfo("Asia/Shanghai")).timestamp() - office.commands.clock()
    )
    assert office.ask().status == "approved"
    office.wait(16.5 * 3600)  # past midnight in UTC only
    assert office.ask().is_open
    office.wait(3600)
    assert office.ask().status == "approved"


def test_the_bands_follow_risk(office):
    office.rule(autonomy="confidence", precision=False, learning=ALWAYS)
    for risk, edges in {"low": (0.8, 0.6), "medium": (0.85, 0.65), "high": (0.95, 0.75)}.items():
        claims = [each for edge in edges for each in (edge, edge - 0.001)]
        granted = [treatment(office.ask(risk=risk, confidence=claim)) for claim in claims]
        assert granted == ["allow", "notify", "notify", "ask"]
    assert office.ask(risk="critical", confidence=1).is_open
    assert office.ask(risk="low").is_open
    office.rule(autonomy="confidence", precision=False, thresholds={"high": 0.5})
    assert treatment(office.ask(confidence=0.5)) == "allow"
    assert office.ask(kind="choose", options=["a", "b"], confidence=1).is_open
    assert office.ask(kind="choose", options=["a", "b"], confidence=1, suggested="b").decision.choice == "b"


def earn(office, **fields):
    for _ in range(14):
        case = office.ask(**{"confidence": 0.999, **fields})
        assert case.is_open
        office.answer(case)


def test_autonomy_is_earned_per_agent_action_and_confidence(office):
    office.rule(**CALIBRATED, learning=NEVER)
    earn(office)
    case = office.ask(confidence=0.995)
    assert (case.status, case.decision.by) == ("approved", [])
    assert "14 of 14" in case.basis
    for other in ({"agent": "other-bot"}, {"action": "delete"}, {"confidence": 0.96}, {"risk": "critical"}):
        assert office.ask(**{"confidence": 0.995, **other}).is_open


def test_only_peoples_answers_are_evidence_and_a_change_is_a_failure(office):
    office.rule(autonomy="allow")
    office.ask(confidence=1)
    office.rule(**CALIBRATED)
    office.commands.apply(office.ask(confidence=1).id, Cancel())
    silent = office.ask(confidence=1, timeout=1, on_timeout="skip")
    office.wait(2)
    office.commands.apply(silent.id, Tick())
    assert "0 of 0" in office.ask(confidence=1).basis
    choice = {"confidence": 1, "kind": "choose", "options": ["a", "b"], "suggested": "a"}
    office.answer(office.ask(confidence=1))
    office.answer(office.ask(**choice), choice="a")
    office.answer(office.ask(**choice), choice="b")
    office.answer(office.ask(confidence=1), "reject")
    office.answer(office.ask(confidence=1), "return", feedback="Less")
    office.answer(refund(office, 5, confidence=1, editable=["amount"]), args={"amount": 4})
    office.answer(office.ask(confidence=1, suggested="Save"), correction={"label": "Cancel"})
    assert "2 of 7" in office.ask(confidence=1).basis


def test_about_one_in_ten_is_checked(office, monkeypatch):
    monkeypatch.setattr(autonomy, "chance", random.Random(1))
    office.rule(**CALIBRATED)
    earn(office)
    assert 18 <= sum(office.ask(confidence=1).basis == CHECK for _ in range(300)) <= 42


@pytest.mark.parametrize(("between", "lost"), [(18, True), (19, False)])
def test_two_failures_in_twenty_checks_end_autonomy(office, between, lost):
    office.rule(autonomy="confidence", precision=0.5, learning=ALWAYS)
    earn(office)
    for verdict in ["reject", *["approve"] * between, "reject"]:
        case = office.ask(confidence=1)
        assert case.basis == CHECK
        office.answer(case, verdict)
    office.rule(autonomy="confidence", precision=0.5, learning=NEVER)
    assert office.ask(confidence=1).is_open == lost
    assert bool(office.world.events(case, "autonomy_lost")) == lost


def test_two_undos_end_autonomy(office):
    office.rule(**CALIBRATED, learning=NEVER)
    earn(office, confidence=0.92)
    office.undo(office.ask(confidence=0.92, undo_for=60))
    office.undo(office.ask(confidence=0.92, undo_for=60))
    assert office.ask(confidence=0.92).is_open


def test_withdrawing_a_check_does_not_dodge_it(office):
    office.rule(**CALIBRATED, learning=ALWAYS)
    earn(office)
    office.commands.apply(office.ask(confidence=1).id, Cancel())
    office.rule(**CALIBRATED, learning=NEVER)
    again = office.ask(confidence=1)
    assert again.basis == CHECK
    office.answer(again)
    assert office.ask(confidence=1).status == "approved"


def test_a_damaged_record_asks_and_the_answer_still_lands(office):
    office.rule(**CALIBRATED, learning=NEVER)
    earn(office)
    office.commands.store.redis.set("handraise:calibration:order-bot:refund", "{")
    case = office.ask(confidence=1)
    assert "cannot be read" in case.basis
    assert office.answer(case).status == "approved"


@pytest.mark.parametrize("page", ["autonomy.md", "learning.md"])
def test_the_configs_in_the_docs_load(office, page):
    blocks = re.findall(
        r"```yaml\n(.*?)```", (Path(__file__).parents[3] / "docs/guides" / page).read_text("utf-8"), re.S
    )
    assert blocks
    for block in blocks:
        office.world.configure(**YAML(typ="safe").load(block))
        assert office.ask(action="draft").is_open
