"""Insights, `stats` and the replay of a draft config."""

import json
import re
from contextlib import closing

import pytest

from handraise.bot.commands.access import OPERATOR
from handraise.bot.reports.insights import insights
from handraise.model.commands import Act, Actor
from handraise.util.problem import Problem
from tests.bot.web.browsing import Visitor

DAY = 86400
ASK = {"name": "ask", "steps": [{"to": ["finance"]}]}


def test_the_trend_shows_fewer_questions_per_task(office):
    office.wait(DAY - office.commands.clock() % DAY)
    for task, seconds in (("a", 10), ("a", 30), ("b", 200)):
        case = office.ask(task=task)
        office.wait(seconds)
        office.answer(case)
    office.task("a", status="succeeded")
    office.wait(DAY)
    office.ask(task="c", action="ship")
    office.rule(autonomy="allow")
    office.ask(task="d")
    for task, status in {"c": "succeeded", "d": "succeeded", "e": "succeeded", "f": "failed"}.items():
        office.task(task, status=status)
    found = insights(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock(), 3)
    rows = [(p.requests, p.questions, p.tasks, p.questions_per_task, p.unattended_share) for p in found.trend]
    assert rows == [(0, 0, 0, None, None), (3, 3, 2, 1.5, 0), (2, 1, 4, 0.25, 0.5)]
    assert (found.total.median_seconds, found.total.p90_seconds) == pytest.approx((30, 200), abs=9)
    assert [(q.action, q.count, q.answer) for q in found.frequent] == [
        ("refund", 3, "approved"),
        ("ship", 1, None),
    ]
    assert (
        insights(
            office.commands.store, office.commands.setup, OPERATOR, office.commands.clock(), 1
        ).total.requests
        == 2
    )
    with pytest.raises(Problem, match="from 1 to 366"):
        insights(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock(), 0)


def test_a_rubber_stamp_is_fast_and_uniform_even_on_a_backlog(office):
    names = {"stamped": (0, 0), "read": (40, 0), "mixed": (0, 3)}
    office.world.configure(rules=[{**ASK, "name": name, "when": f"action == '{name}'"} for name in names])
    for name, (seconds, rejections) in names.items():
        backlog = [office.ask(action=name) for _ in range(20)]
        office.wait(600)
        for number, case in enumerate(backlog):
            office.wait(seconds)
            office.answer(case, "reject" if number < rejections else "approve")
    assert [
        (each.rule, each.answers)
        for each in insights(
            office.commands.store, office.commands.setup, OPERATOR, office.commands.clock(), 2
        ).rubber_stamps
    ] == [("stamped", 20)]


def test_stats_prints_calibration_and_keeps_an_agents_text_as_text(office):
    assert "No requests" in office.command("stats")
    for verdict in ["approve"] * 9 + ["reject"]:
        office.answer(office.ask(title="\x1b[2J[red]x", confidence=0.995), verdict)
    text = office.command("stats")
    assert "\x1b" not in text
    assert "[red]x" in text
    (span,) = json.loads(office.command("stats", "--json"))["calibration"][0]["ranges"]
    assert span == {"low": 0.99, "high": 1, "answers": 10, "agreed_share": 0.9, "lower_bound": 0.6058}


def test_a_replay_shows_what_a_draft_would_have_done_and_changes_nothing(office, tmp_path):
    office.wait(DAY - office.commands.clock() % DAY)
    answers = [(10, "approve"), (20, "reject"), (40, "approve"), (900, "approve"), ("x", "reject")]
    cases = [office.answer(office.ask(args={"amount": amount}), verdict) for amount, verdict in answers]
    small = {"name": "small", "when": "args.amount <= 50", "autonomy": "allow"}
    rules = [small | {"budget": {"of": "amount", "limit": 50}}, {"name": "big", "autonomy": "deny"}]
    draft = tmp_path / "next.yaml"
    draft.write_text(json.dumps(office.world.config | {"rules": rules}))
    keys = set(office.commands.store.redis.keys())
    report = json.loads(office.command("explain", "--replay", draft, "--json"))
    assert (report["asked"], report["would_ask"], report["blocked"]) == (5, 1, 1)
    assert report["overruled_ids"] == [cases[1].id]
    changes = {each["would"]: each["count"] for each in report["differences"]}
    assert changes == {"allow": 2, "ask": 1, "deny": 1, "refuse": 1}
    assert cases[1].id in office.command("explain", "--replay", draft)
    assert "the same" in office.command("explain", "--replay", office.world.config_path)
    assert set(office.commands.store.redis.keys()) - keys <= {"handraise:format"}


def test_insights_count_only_what_people_were_asked_and_each_question_by_itself(office):
    for title in ("Refund order 1?", "Refund order 22?", "Refund twice?"):
        office.answer(office.ask(title=title))
    office.answer(office.ask(title="Go on?", task="stopped"), "reject", stop_task=True)
    office.ask(task="stopped")
    office.rule(autonomy="notify")
    done = office.ask(task="undone", undo_for=600)
    office.commands.apply(done.id, Act(Actor("mei", "web", signed_in=True), "undo"))
    office.task("undone", status="succeeded")
    found = insights(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock(), 2)
    assert (found.total.questions, found.total.unattended_share) == (4, 0)
    assert [(each.title, each.count) for each in found.frequent][:2] == [
        ("Refund order #?", 2),
        ("Refund twice?", 1),
    ]


@pytest.mark.parametrize("verb", ["revoke", "undo"])
def test_a_regretted_yes_is_one_answer_and_no_agreement(office, verb):
    def regret(case):
        office.commands.apply(case.id, Act(Actor("ada", "web", signed_in=True), verb))

    office.wait(DAY - office.commands.clock() % DAY)
    for seconds in (10, 30, 60, 300, 600):
        case = office.ask(confidence=0.9, undo_for=600)
        office.wait(seconds)
        office.answer(case)
    regret(case)
    office.rule(autonomy="notify")
    regret(office.ask(action="tip", task="alone", undo_for=600))
    office.task("alone", status="succeeded")
    found = json.loads(office.command("stats", "--json"))
    total, (question,), (span,) = found["total"], found["frequent"], found["calibration"][0]["ranges"]
    assert (total["answers"], total["regrets"], total["unattended_share"]) == (5, 2, 0)
    assert total["median_seconds"] == pytest.approx(60, abs=9)
    assert (question["answer"], question["answer_share"], question["regrets"]) == ("approved", 0.8, 1)
    assert (span["answers"], span["agreed_share"]) == (5, 0.8)


@pytest.mark.parametrize("rule", [{"grace": "1m"}, {"approvals": 2}])
def test_a_yes_that_is_taken_back_while_the_request_is_open_is_a_regret(office, rule):
    def figures():
        found = insights(office.commands.store, office.commands.setup, OPERATOR, office.commands.clock(), 2)
        return found, {each.person: (each.answers, each.regrets) for each in found.people}

    office.rule(**rule)
    again, refused, kept = (office.ask(confidence=0.9) for _ in range(3))
    office.answer(again)
    office.commands.apply(again.id, Act(Actor("mei", "web", signed_in=True), "revoke"))
    found, people = figures()
    assert (found.total.answers, found.total.regrets, people) == (0, 1, {"mei": (1, 1)})
    office.answer(refused)
    office.answer(refused, "reject")
    for case in (again, kept):
        office.answer(case)
        if "approvals" in rule:
            office.answer(case, "approve", "omar")
    office.world.advance(seconds=61)
    found, people = figures()
    assert (found.total.answers, found.total.regrets, people.pop("mei")) == (3, 2, (3, 2))
    assert people == ({"omar": (2, 0)} if "approvals" in rule else {})
    assert [(each.answers, each.agreed_share) for each in found.calibration[0].ranges] == [(3, 0.3333)]


def test_a_colleagues_rejections_do_not_hide_someone_who_approves_everything_at_once(office):
    office.rule(approvals=2)
    backlog = [office.ask(undo_for=86400) for _ in range(25)]
    office.wait(600)
    for case in backlog:
        office.answer(case)
    for number, case in enumerate(backlog):
        office.wait(60)
        office.answer(case, "reject" if number < 5 else "approve", "omar")
    office.undo(backlog[-1])
    found = json.loads(office.command("stats", "--by", "person", "--json"))
    keys = "person", "answers", "approved_share", "regrets", "is_rubber_stamp"
    people = [tuple(map(each.get, keys)) for each in found["people"]]
    assert people == [("mei", 25, 1, 1, True), ("omar", 25, 0.8, 1, False)] and not found["rubber_stamps"]
    assert re.search(r"mei +25 +100% +1 +10.* yes", office.command("stats", "--by", "person"))
    office.world.start()
    with closing(Visitor(office.world, "audra")) as auditor:
        assert "mei May not be reading Answers: 25" in auditor.read("/insights")
