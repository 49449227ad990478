"""Quorums, edits, autonomy, time-outs, tasks and the stop switch, through the API."""

import pytest

from handraise.bot.commands import stop_switch
from handraise.store.redis import keys
from tests.commands import ADMIN
from tests.fakes.waiting import eventually
from tests.world import BASE

FINANCE = [{"to": ["finance"]}]
TIERS = [
    {"name": "forbidden", "when": "args.amount > 100000", "autonomy": "deny"},
    {"name": "small", "when": "args.amount <= 50", "autonomy": "allow"},
    {"name": "large", "when": "args.amount > 10000", "steps": [{"to": ["risk"]}]},
    {"name": "usual", "approvals": 2, "steps": FINANCE},
]


def status(response):
    assert response.status_code == 200, response.text
    return response.json()["status"]


def claim(world, request):
    return world.call("POST", f"/v1/requests/{request['id']}/claim")


def test_a_quorum_is_distinct_people_and_one_rejection_closes_it(world):
    world.start(rules=TIERS)
    request = world.submit(args={"amount": 400})
    assert status(world.decide(request, "mei")) == "pending"
    assert world.decide(request, "mei").json()["code"] == "counted"
    assert world.decide(request, "omar").json()["decision"]["by"] == ["mei", "omar"]
    other = world.submit(args={"amount": 400})
    assert [status(world.decide(other, *each)) for each in (("mei",), ("omar", "reject"))] == [
        "pending",
        "rejected",
    ]


def test_someone_with_two_roles_fills_one_seat(world):
    roles = BASE["roles"] | {"risk": ["mei"]}
    rule = {"name": "both", "approvals": {"finance": 1, "risk": 1}, "steps": [{"to": ["finance", "risk"]}]}
    world.start(roles=roles, rules=[rule])
    request = world.submit()
    assert [status(world.decide(request, each)) for each in ("mei", "omar")] == ["pending", "approved"]


def test_an_edit_can_dodge_neither_a_stricter_rule_nor_the_quorum(world):
    world.start(rules=TIERS)
    up, down = (world.submit(args={"amount": 400}, editable=["amount"]) for _ in range(2))
    world.decide(up, "omar")
    assert world.decide(up, "mei", args={"amount": 400_000}).json()["code"] == "denied"
    edited = world.decide(up, "mei", args={"amount": 40_000}).json()
    assert (edited["revision"], edited["approvals"], edited["waiting_for"]) == (2, ["mei"], ["omar", "lena"])
    assert world.decide(up, "omar", revision=1).json()["code"] == "stale"
    assert [status(world.decide(up, each)) for each in ("omar", "lena")] == ["pending", "approved"]
    assert status(world.decide(down, "mei", args={"amount": 40})) == "pending"


def test_rights_are_judged_at_the_click_and_a_reload_alone_approves_nothing(world):
    world.start(rules=TIERS)
    request, other = (world.submit(args={"amount": 400}) for _ in range(2))
    world.decide(request, "mei")
    world.configure(roles=BASE["roles"] | {"finance": ["omar", "otto"]})
    assert status(world.decide(request, "omar")) == "pending"
    assert world.decide(other, "mei").status_code == 403
    assert len(world.call("GET", "/v1/requests?mine=true", "otto").json()["items"]) == 2
    world.configure(rules=[{"name": "renamed", "steps": FINANCE}])
    world.advance(seconds=1)
    assert world.read(request)["waiting_for"] == ["omar", "otto"]
    assert world.decide(request, "otto").json()["decision"]["by"] == ["omar"]


def test_a_stricter_rule_added_later_also_holds(world):
    world.start()
    request = world.submit()
    world.configure(rules=[{"name": "new", "when": "true", "steps": [{"to": ["risk"]}]}, *BASE["rules"]])
    assert [status(world.decide(request, each)) for each in ("mei", "lena")] == ["pending", "approved"]


def test_autonomy_approves_only_what_it_may(world):
    world.start(rules=TIERS)
    small, options = {"args": {"amount": 5}}, {"kind": "choose", "options": ["a", "b"]}
    assert world.submit(**small)["decision"]["via"] == "rule"
    assert world.submit(args={"amount": 10**6})["status"] == "rejected"
    assert world.submit(**small, **options, suggested="b")["decision"]["choice"] == "b"
    assert world.submit(**small, **options)["waiting_for"] == ["ada"]
    noted = world.submit(**small, kind="notify")
    assert (noted["status"], claim(world, noted).status_code) == ("noted", 409)
    for args in ({}, {"amount": "5"}):
        refusal = world.call("POST", "/v1/requests", body={"action": "a", "title": "t", "args": args})
        assert (refusal.status_code, refusal.json()["rule"]) == (422, "forbidden")


@pytest.mark.parametrize(
    ("fields", "ending", "choice"),
    [
        ({"on_timeout": "skip"}, "skipped", None),
        ({"on_timeout": "expire"}, "expired", None),
        ({"on_timeout": "default", "default": "b", "kind": "choose", "options": ["a", "b"]}, "expired", "b"),
    ],
)
def test_silence_has_a_status_of_its_own_and_a_late_click_loses(world, fields, ending, choice):
    world.start()
    request = world.submit(timeout=600, **fields)
    world.clock.offset += 601
    assert "nobody answered" in world.decide(request, verdict="reject").json()["detail"]
    decision = world.read(request)["decision"]
    assert (decision["status"], decision["via"], decision["by"], decision["choice"]) == (
        ending,
        "timeout",
        [],
        choice,
    )


def test_a_paused_request_stays_answerable_until_max_age(world):
    world.start()
    answered, forgotten = world.submit(), world.submit()
    world.advance(minutes=6)
    assert world.read(answered, wait=5)["status"] == "paused"
    assert status(world.decide(answered)) == "approved"
    world.advance(days=7)
    assert world.read(forgotten)["status"] == "expired"


def test_an_approval_lapses_and_a_rule_can_want_a_reason(world):
    world.start(
        rules=[
            {
                "name": "r",
                "steps": FINANCE,
                "valid_for": "10m",
                "require_reason": True,
                "allow_requester": True,
            }
        ]
    )
    request = world.submit(requester="mei")
    assert list(world.decide(request, verdict="reject").json()["errors"]) == ["feedback"]
    assert status(world.decide(request, "mei")) == "approved"
    world.advance(minutes=11)
    assert claim(world, request).json()["code"] == "lapsed"


def test_feedback_can_stand_for_a_task_and_a_person_can_stop_it(world):
    world.start(rules=TIERS)
    first, second, third = (world.submit(task="t", args={"amount": 400}) for _ in range(3))
    world.decide(first, "mei", "return", feedback="Never above 300", for_task=True)
    granted = world.submit(task="t", args={"amount": 5})
    assert [each["text"] for each in granted["decision"]["instructions"]] == ["Never above 300"]
    stopping = world.decide(second, "omar", "reject", stop_task=True).json()["decision"]
    assert stopping["task_stopped"] and stopping["instructions"][0]["by"] == "mei"
    for other in (world.read(third, wait=30), world.submit(task="t", args={"amount": 5})):
        assert (other["status"], other["decision"]["by"]) == ("cancelled", ["omar"])
    assert claim(world, granted).json()["code"] == "task_stopped"
    assert world.submit(task="another", args={"amount": 5})["status"] == "approved"


def test_a_time_out_can_make_the_rest_of_its_task_ask(world):
    world.start(rules=[TIERS[1], TIERS[3] | {"ask_all_after_timeout": True}])
    world.submit(task="t", args={"amount": 400}, on_timeout="skip")
    world.advance(minutes=6)
    assert [world.submit(task=task, args={"amount": 5})["status"] for task in "tu"] == ["pending", "approved"]


def test_the_stop_switch_asks_withholds_and_refuses_claims_until_lifted(world):
    world.start(rules=TIERS)
    earlier = world.submit(args={"amount": 5})
    stop_switch.switch(world.commands, ADMIN, "web", "order-bot", on=True)
    assert claim(world, earlier).json()["code"] == "stopped"
    assert world.submit("other-bot", args={"amount": 5})["status"] == "approved"
    request = world.submit(args={"amount": 5})
    assert status(world.decide(request, "ada")) == "approved"
    assert (world.read(request)["status"], world.read(request)["decision"]) == ("pending", None)
    assert claim(world, request).json()["code"] == "stopped"
    stop_switch.switch(world.commands, ADMIN, "web", "order-bot", on=False)
    eventually(lambda: world.read(request)["status"] == "approved")
    assert claim(world, request).status_code == 200


def test_an_agent_has_a_limit_of_open_requests(world):
    world.start(max_open=2)
    first, _ = world.submit(key="a"), world.submit()
    refusal = world.call("POST", "/v1/requests", body={"action": "a", "title": "t"})
    assert refusal.status_code == 429 and "max_open" in refusal.json()["detail"]
    assert world.submit(key="a")["id"] == first["id"] != world.submit("other-bot")["id"]


def test_renaming_a_rule_neither_weakens_its_quorum_nor_stops_its_steps(world):
    usual = TIERS[3] | {"steps": [*FINANCE, {"to": ["risk"]}]}
    world.start(rules=[TIERS[1] | {"steps": FINANCE}, usual])
    request = world.submit(args={"amount": 400}, editable=["amount"])
    world.configure(rules=[world.config["rules"][0], usual | {"name": "renamed"}])
    assert status(world.decide(request, "mei", args={"amount": 40})) == "pending"
    world.advance(minutes=6)
    assert "lena" in world.case(request).asked


def test_a_deny_rule_added_later_stops_every_kind_of_yes(world):
    world.start()
    approval, choice = world.submit(), world.submit(kind="choose", options=["a", "b"])
    world.configure(rules=[{"name": "no", "when": "true", "autonomy": "deny"}, *BASE["rules"]])
    refusals = world.decide(approval), world.decide(choice, verdict="answer", choice="a")
    assert [each.json()["code"] for each in refusals] == ["denied", "denied"]
    assert status(world.decide(approval, verdict="reject")) == "rejected"


def test_stopping_a_task_leaves_no_timer_spinning(world):
    world.start()
    notice = world.submit(kind="notify", task="t", undo_for=3600)
    world.decide(world.submit(task="t"), verdict="reject", stop_task=True)
    eventually(lambda: world.commands.store.redis.zscore(keys.DEADLINES, notice["id"]) > world.clock())
