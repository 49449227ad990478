"""A yes is redeemed once, for exactly what was approved, by the service whose action it is."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import pytest

from handraise.bot.audit import recovery
from handraise.bot.audit.reading import record_lines
from handraise.bot.audit.retention import archive_closed
from handraise.bot.audit.verify import verify_store
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.drawing import draw
from handraise.bot.commands import stop_switch
from handraise.bot.commands.access import OPERATOR
from handraise.engine.serializers import webhook_view
from handraise.store.redis import keys
from handraise.util import exact_json
from tests.bot.web.browsing import Visitor

ARGS = {"order": "8812", "amount": 40}
ASK = {"name": "default", "valid_for": "1h", "grants": {"max": "1h"}, "steps": [{"to": ["finance"]}]}
SERVICES = {
    "payments": {"token": "payments-token", "actions": ["refund", "payout.*"]},
    "mailer": {"token": "mailer-token", "actions": "send"},
}


@pytest.fixture
def world(world):
    small = {"name": "small", "when": "action == 'payout.small'", "autonomy": "allow"}
    return world.start(services=SERVICES, rules=[small, ASK])


def approved(world, answer=(), **fields):
    request = world.submit(args=ARGS, **fields)
    assert world.decide(request, **dict(answer)).status_code == 200
    return world.read(request)


def redeem(world, view, who="payments", once=None, **changes):
    body = {"receipt": view["decision"]["receipt"], "action": "refund", "args": ARGS} | changes
    headers = {"Idempotency-Key": once} if once else {}
    return world.call("POST", "/v1/receipts/redeem", who, body, headers=headers)


def outcome(*arguments, **options):
    response = redeem(*arguments, **options)
    return response.status_code, response.json().get("code")


def verified(world):
    return verify_store(world.commands.store, world.commands.setup.keyring)


def test_only_what_was_approved_is_redeemed_and_only_once(world):
    view = approved(world, {"args": {"amount": 30}}, editable=["amount"])
    edited, other = ARGS | {"amount": 30}, approved(world)["decision"]["receipt"]
    for args in (ARGS, {"order": "8812"}, edited | {"to": "x"}, ARGS | {"amount": "30"}):
        assert outcome(world, view, args=args) == (409, "mismatch")
    assert outcome(world, view, args=edited, action="payout.eu") == (409, "mismatch")
    assert outcome(world, view, args=edited, who="mailer") == (403, "forbidden")
    assert outcome(world, view, args=edited, who="order-bot") == (403, "forbidden")
    for receipt in ("", "收据", view["decision"]["receipt"][:-40] + other[-40:]):
        assert outcome(world, view, args=edited, receipt=receipt) == (404, "not_found")
    first = redeem(world, view, once="pay-1", args=ARGS | {"amount": Decimal("30.00")}).json()
    assert (first["request"], first["by"]) == (view["id"], ["mei"])
    assert redeem(world, view, once="pay-1", args=edited).json() == first
    assert outcome(world, view, once="pay-1") == (409, "mismatch")
    assert outcome(world, view, once="pay-2", args=edited) == (409, "redeemed")
    assert outcome(world, view, args=edited) == (409, "redeemed")
    assert world.call("POST", f"/v1/requests/{view['id']}/claim").status_code == 200
    assert [len(world.events(view, each)) for each in ("redeemed", "refused")] == [2, 8]
    assert verified(world).ok


def test_a_rule_and_a_grant_give_receipts_and_an_answer_gives_none(world):
    assert (
        redeem(world, world.submit(action="payout.small", args=ARGS), action="payout.small").json()["by"]
        == []
    )
    approved(world, {"grant": "30m"})
    granted = world.submit(args=ARGS)
    world.call("POST", f"/v1/requests/{granted['id']}/claim")
    assert redeem(world, granted).json()["by"] == ["mei"]
    choice = approved(world, {"verdict": "answer", "choice": "No"}, kind="choose", options=["No", "Never"])
    assert choice["status"] == "answered" and choice["decision"]["receipt"] is None


def test_a_yes_that_no_longer_stands_is_refused(world):
    revoked, replaced, stopped, denied, lapsed = (approved(world) for _ in range(5))
    world.call("POST", f"/v1/requests/{revoked['id']}/revoke", "mei")
    world.submit(revises=replaced["id"])
    assert outcome(world, revoked) == outcome(world, replaced) == (409, "revoked")
    stop_switch.switch(world.commands, OPERATOR, "cli", "order-bot", on=True)
    assert outcome(world, stopped) == (409, "stopped")
    stop_switch.switch(world.commands, OPERATOR, "cli", "order-bot", on=False)
    assert outcome(world, stopped) == (200, None)
    world.call("POST", f"/v1/requests/{denied['id']}/claim")
    world.configure(rules=[{"name": "never", "autonomy": "deny"}])
    assert outcome(world, denied) == (409, "revoked")
    world.configure(rules=[ASK])
    world.clock.offset += 3601
    assert outcome(world, lapsed) == (409, "lapsed")
    world.clock.offset += 40 * 86400
    archive_closed(world.commands.store, world.commands.setup, world.clock())
    assert not world.commands.store.redis.exists(keys.case(stopped["id"]))
    assert (outcome(world, stopped), outcome(world, lapsed)) == ((409, "redeemed"), (409, "lapsed"))


def test_of_two_redemptions_and_a_revocation_one_wins(world):
    with ThreadPoolExecutor(3) as pool:
        for _ in range(10):
            view = approved(world)
            calls = [pool.submit(redeem, world, view) for _ in range(2)]
            calls.append(pool.submit(world.call, "POST", f"/v1/requests/{view['id']}/revoke", "mei"))
            assert sorted(each.result().status_code for each in calls) == [200, 409, 409]


def test_people_see_a_mismatch_and_never_the_receipt(world):
    view, setup = approved(world), world.commands.setup
    receipt, path = view["decision"]["receipt"], f"/v1/requests/{view['id']}"
    redeem(world, view, args=ARGS | {"amount": 9000, "password": "hunter22"})
    world.call("POST", f"{path}/claim")
    world.call("POST", f"{path}/result", body={"ok": False, "detail": f"403 for {receipt}"})
    assert verified(world).ok
    with closing(Visitor(world, "mei")) as mei:
        page = mei.read(f"/requests/{view['id']}")
    card = exact_json.dumps(draw(world.case(view), setup, Audience(locale="en", room=6000), world.clock()))
    assert "amount: 9000" in page and "amount: 9000" in card
    record = b"".join(record_lines(world.commands.store, setup.keyring, world.clock())).decode()
    for text in (page, card, record, world.call("GET", path, "audra").text):
        assert receipt[-40:] not in text and "hunter22" not in text
    assert webhook_view(world.case(view), setup, world.clock()).decision.receipt is None
    for route in (path, "/v1/requests", "/v1/grants"):
        assert world.call("GET", route, "payments").status_code == 403


def test_a_restored_request_is_not_redeemed_again(world):
    view, redis = approved(world), world.commands.store.redis
    backup = redis.get(keys.case(view["id"]))
    redeem(world, view)
    redis.set(keys.case(view["id"]), backup)
    assert "lacks this redemption" in verified(world).faults[0].problem
    recovery.replay(world.commands, world.events(view, "redeemed"))
    assert outcome(world, view) == (409, "redeemed") and verified(world).ok
