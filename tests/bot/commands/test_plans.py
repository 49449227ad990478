"""A plan's items are ordinary requests that open together, and that later requests join."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from handraise.bot.audit.retention import archive_closed
from handraise.bot.audit.verify import verify_store
from handraise.store.requests.cases import count
from handraise.util import exact_json

FINANCE = {"name": "default", "steps": [{"to": ["finance"]}]}
SMALL = {"name": "small", "when": "action == 'refund' && args.amount < 300", "autonomy": "allow"}
BIG = {"name": "big", "when": "plan != null && plan.totals.amount > 500", "steps": [{"to": ["risk"]}]}


def refunds(*amounts, **fields):
    return [
        {
            "action": "refund",
            "title": f"Refund order {n}?",
            "args": {"order": str(n), "amount": each},
            **fields,
        }
        for n, each in enumerate(amounts, 1)
    ]


def post(world, items, **fields):
    return world.call("POST", "/v1/plans", body={"title": "March clean-up", "items": items, **fields})


def propose(world, items, **fields):
    response = post(world, items, **fields)
    assert response.status_code == 201, response.text
    return exact_json.loads(response.content)


def decide(world, plan, person="mei", approve=None, reject=(), **fields):
    def named(numbers):
        return [{"id": plan["items"][n]["id"], "revision": 1} for n in numbers]

    approve = range(len(plan["items"])) if approve is None else approve
    body = {"approve": named(approve), "reject": named(reject), **fields}
    response = world.call("POST", f"/v1/plans/{plan['id']}/decision", person, body)
    return [each.get("code") or each["status"] for each in response.json()["results"]]


def statuses(world, plan, **query):
    return [e["status"] for e in world.call("GET", f"/v1/plans/{plan['id']}", params=query).json()["items"]]


def later(world, plan, number, **changes):
    asked = plan["items"][number]["request"]
    return world.submit(**{"task": plan["task"], "action": asked["action"], "args": asked["args"]} | changes)


def test_small_refunds_do_not_pass_as_small_and_no_sign_or_text_hides_their_total(world):
    world.start(rules=[BIG, SMALL, FINANCE])
    mail = {"action": "mail", "title": "Tell them?"}

    def rules(*items):
        return [each["rule"] for each in propose(world, items)["items"]]

    assert rules(*refunds(200, 200), mail) == ["small", "small", "default"]
    assert rules(*refunds(200, 200, 200), mail) == ["big", "big", "big", "default"]
    assert rules(*refunds(200, 200, -400)) == ["big"] * 3
    assert world.submit(args={"amount": 200})["rule"] == "small"
    assert post(world, refunds(200, "200", 200)).json()["code"] == "rule_error"
    forged = refunds(5, plan={"id": "plan_1", "size": 1, "totals": {"amount": 0}})[0]
    assert world.call("POST", "/v1/requests", body=forged).status_code == 422


def test_a_plan_opens_whole_or_not_at_all_and_once_for_a_key(world):
    world.start(rules=[SMALL | {"budget": {"limit": 250, "of": "amount"}}], max_open=3)
    for items, status, words in [
        ([*refunds(100), {"action": "other", "title": "?"}], 422, "Item 2: No rule"),
        ([*refunds(1), {"action": "a", "title": "?", "kind": "notify"}], 422, "Item 2: A plan holds only"),
        (refunds(1, 2, key="same"), 409, "Item 2: Its key"),
        (refunds(*[299] * 4), 429, "3 open requests"),
        (refunds(*[1] * 1001), 413, "1,000 items"),
        ([], 422, "at least one"),
    ]:
        response = post(world, items)
        assert response.status_code == status and words in response.json()["detail"]
    assert count(world.commands.store, "all") == 0
    plan = propose(world, refunds(100, 100, 100, 50), key="march")
    assert statuses(world, plan) == ["approved", "approved", "pending", "approved"]
    assert world.submit(args={"amount": Decimal("0.01")})["status"] == "pending"
    again = post(world, refunds(100, 100, 100, 50), key="march")
    assert (again.status_code, again.json()["id"]) == (200, plan["id"])
    assert post(world, refunds(100), key="march").json()["code"] == "key_conflict"


def test_each_item_keeps_its_own_quorum_and_its_own_readers(world):
    two = {"name": "two", "when": "args.amount == 2", "approvals": 2, "steps": [{"to": ["finance"]}]}
    theirs = {"name": "theirs", "when": "args.amount == 3", "steps": [{"to": ["risk"]}]}
    plan = propose(world.start(rules=[two, theirs, FINANCE]), refunds(1, 2, 3, 4))
    path = f"/v1/plans/{plan['id']}"
    seen = {who: world.call("GET", path, who).json() for who in ("mei", "lena", "audra", "otto", "other-bot")}
    assert [len(each.get("items", ())) for each in seen.values()] == [3, 1, 4, 0, 0]
    with ThreadPoolExecutor() as pool:
        waited = pool.submit(statuses, world, plan, wait=50)
        assert decide(world, plan, approve=[0, 1, 2], reject=[3]) == [
            "approved",
            "pending",
            "not_eligible",
            "rejected",
        ]
        assert decide(world, plan, "lena", approve=[2]) == ["approved"]
        assert decide(world, plan, "omar", approve=[0, 1]) == ["closed", "approved"]
        assert waited.result() == ["approved", "approved", "approved", "rejected"]
    assert "hr_receipt_" not in world.call("GET", path, "mei").text
    assert decide(world, plan | {"items": [world.submit(args={"amount": 1})]}) == ["not_found"]


def test_later_requests_join_and_a_struck_item_does_not_pass_alone(world):
    world.start(rules=[BIG | {"steps": FINANCE["steps"]}, SMALL, FINANCE])
    plan = propose(world, [*refunds(200, 250, 280, editable=["amount"]), *refunds(200)], task="job")
    ids = [each["id"] for each in plan["items"]]
    world.decide(ids[2], args={"amount": 100})
    decide(world, plan, approve=[0, 3], reject=[1])
    first = later(world, plan, 0, key="call-1", args={"amount": Decimal("200.00"), "order": "1"})
    assert [first["id"], later(world, plan, 0)["id"], later(world, plan, 0, key="call-1")["id"]] == [
        ids[0],
        ids[3],
        ids[0],
    ]
    assert later(world, plan, 2)["decision"]["args"]["amount"] == 100
    for _ in range(2):
        assert later(world, plan, 2, key="edited", args={"order": "3", "amount": 100})["id"] == ids[2]
    resumed = later(world, plan, 1, checkpoint={"at": 2})
    assert (resumed["id"], resumed["status"], resumed["checkpoint"]) == (ids[1], "rejected", {"at": 2})
    world.call("POST", f"/v1/requests/{ids[1]}/claim", body={"purpose": "resume"})
    assert later(world, plan, 1)["status"] == "rejected"
    assert later(world, plan, 0, task="another")["id"] not in ids
    assert later(world, plan, 0, agent="other-bot")["id"] not in ids
    assert later(world, plan, 0, requester="mei")["id"] not in ids


def test_an_exclusive_plan_admits_nothing_else_and_no_stricter_rule_is_dodged(world):
    critical = {"name": "critical", "when": "risk == 'critical'", "steps": [{"to": ["risk"]}]}
    world.start(rules=[critical, SMALL, FINANCE])
    plan = propose(world, refunds(5, 6), exclusive=True)
    with_default = {"args": {"order": "1", "amount": 5, "fast": False}, "defaults": ["fast"]}
    joined = later(world, plan, 0, **with_default)
    assert joined["id"] == plan["items"][0]["id"]
    world.call("POST", f"/v1/requests/{joined['id']}/claim")
    strays = [
        later(world, plan, 0),
        later(world, plan, 1, risk="critical"),
        later(world, plan, 1, args={"amount": 1}),
    ]
    strays += propose(world, refunds(7), task=plan["task"])["items"]
    assert {(each["status"], each["decision"]["via"]) for each in strays} == {("rejected", "rule")}
    assert statuses(world, propose(world, refunds(5, 6, 7), revises=plan["id"])) == [
        "approved",
        "approved",
        "pending",
    ]


def test_a_revision_keeps_what_is_unchanged_and_withdraws_the_rest(world):
    world.start(rules=[BIG, FINANCE])
    old = propose(world, refunds(1, 2, 3, 4, 5))
    decide(world, old, approve=[0, 2, 4], reject=[1])
    new = propose(world, refunds(1, 2, 900, 4), revises=old["id"])
    assert [a["id"] == b["id"] for a, b in zip(old["items"], new["items"], strict=False)] == [
        True,
        True,
        False,
        True,
    ]
    assert statuses(world, new) == ["approved", "rejected", "pending", "pending"]
    assert world.case(new["items"][2]).revised_args["amount"] == 3
    for gone in (2, 4):
        assert (
            world.call("POST", f"/v1/requests/{old['items'][gone]['id']}/claim").json()["code"] == "replaced"
        )
    # The total has grown, so the item that still waited now needs the other rule's people too.
    assert decide(world, new, approve=[3]) == ["pending"]
    assert post(world, refunds(1), revises=old["id"]).json()["replaced_by"] == new["id"]


def test_a_stop_takes_back_all_that_has_not_run_and_the_record_holds_through_archiving(world):
    world.start(rules=[SMALL, FINANCE])
    plan = propose(world, refunds(400, 400, 400, 5), key="march")
    decide(world, plan, approve=[0, 1])
    world.call("POST", f"/v1/requests/{plan['items'][0]['id']}/claim")
    stop = f"/v1/plans/{plan['id']}/stop"
    assert [world.call("POST", stop, who).status_code for who in ("otto", "audra", "order-bot", "omar")] == [
        403
    ] * 3 + [200]
    assert statuses(world, plan) == ["approved", "cancelled", "rejected", "cancelled"]
    assert later(world, plan, 3)["decision"]["revoked_by"] == "omar"
    revised = propose(world, refunds(6), revises=plan["id"])
    assert statuses(world, revised) == ["pending"]
    assert world.call("POST", f"/v1/plans/{revised['id']}/cancel").json()["items"][0]["status"] == "cancelled"
    store, setup = world.commands.store, world.commands.setup
    world.clock.offset += 40 * 86400
    archive_closed(store, setup, world.clock())
    assert not store.redis.keys("*plan*")
    assert statuses(world, plan) == ["approved", "cancelled", "rejected", "cancelled"]
    assert verify_store(store, setup.keyring).ok


@pytest.mark.parametrize("fields", [{"grace": "30s"}, {"grants": {"max": "1h"}}])
def test_a_stop_ends_a_grace_and_a_grant(world, fields):
    world.start(rules=[FINANCE | fields])
    plan = propose(world, refunds(1, 2))
    world.decide(plan["items"][0], **({"grant": "30m"} if "grants" in fields else {}))
    world.call("POST", f"/v1/plans/{plan['id']}/stop", "omar")
    world.advance(minutes=1)
    assert not {"approved", "pending"} & set(statuses(world, plan))
    assert later(world, plan, 0, args={"amount": 9})["status"] == "pending"


def test_the_requester_can_stop_a_plan_that_they_cannot_see(world):
    plan = propose(world.start(), refunds(1, 2, requester="otto"))
    assert world.call("POST", f"/v1/plans/{plan['id']}/stop", "otto").json() == {"stopped": 2}
