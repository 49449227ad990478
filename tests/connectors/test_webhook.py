import os
import subprocess
import sys
import time
from decimal import Decimal
from email.utils import formatdate
from pathlib import Path

import pytest
from aiohttp import web
from pydantic import ValidationError

from handraise.connectors.base import DeliveryError
from tests.connectors.samples import PENDING, connect, parcel
from tests.fakes.server import Server, free_port
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver
from tests.world import BASE

OTHER_SECRET = "whsec_" + "A" * 32


@pytest.fixture
def receiver():
    with FakeReceiver() as fake:
        yield fake


def start(world, settings):
    agents = BASE["agents"] | {"order-bot": {"token": "order-bot-token", "webhooks": ["orders"]}}
    world.start(agents=agents, connectors={"orders": {"type": "webhook", **settings}})


def finish(world, request):
    assert world.call("POST", f"/v1/requests/{request['id']}/claim", body={}).status_code == 200
    assert world.call("POST", f"/v1/requests/{request['id']}/result", body={"ok": True}).status_code == 200


def test_each_state_is_sent_once_with_exact_money_and_no_checkpoint(world, receiver):
    start(world, receiver.settings())
    world.submit("other-bot")
    request = world.submit(args={"amount": Decimal("0.10")}, editable=["amount"], checkpoint="private-state")
    receiver.expect_card(containing="request.pending")
    world.decide(request, args={"amount": Decimal("19.99")})
    decided = receiver.expect_card(containing="request.decided")
    finish(world, request)
    result = receiver.expect_card(containing="request.result")
    world.settle()
    assert [event.type for event in receiver.accepted] == [
        "request.pending",
        "request.decided",
        "request.result",
    ]
    assert decided.data["decision"]["args"] == {"amount": Decimal("19.99")}
    assert decided.timestamp == decided.data["decision"]["at"] and result.data["claims"]["act"]["ok"]
    assert not any("private-state" in event.text for event in receiver.accepted)


def test_a_secret_form_field_is_not_sent_on(world, receiver):
    start(world, receiver.settings())
    form = {"type": "object", "properties": {"code": {"type": "string", "writeOnly": True}}}
    world.decide(world.submit(kind="input", form=form), verdict="answer", values={"code": "Zq493817"})
    decided = receiver.expect_card(containing="request.decided")
    assert decided.data["decision"]["withheld_fields"] == ["code"] and "Zq493817" not in decided.text


def test_a_receiver_that_was_down_gets_the_decision_and_then_the_result(world, receiver):
    start(world, receiver.settings())
    request = world.submit()
    receiver.expect_card()
    world.settle()
    receiver.fail("down", times=None)
    world.decide(request)
    for tries in (2, 3, 4):
        eventually(lambda tries=tries: world.advance(hours=3) or len(receiver.tries) >= tries)
    finish(world, request)
    receiver.recover()
    eventually(lambda: world.advance(minutes=6) or len(receiver.types) == 3)
    assert receiver.types == ["request.pending", "request.decided", "request.result"]
    assert set(receiver.tries[1:-1]) == {receiver.cards()[1].id}


def test_a_time_out_and_an_undo_are_events_too(world, receiver):
    start(world, receiver.settings())
    world.submit(timeout=60)
    receiver.expect_card()
    world.advance(minutes=2)
    assert receiver.expect_card(containing="request.paused").data["status"] == "paused"
    data = {"decision": {"at": "2026-01-01T00:00:00Z"}, "claims": {}, "undo": {"until": None, "by": "mei"}}
    connect("webhook", receiver.settings()).send(parcel(data=data))
    assert receiver.types[2:] == ["request.decided", "request.undo_requested"]


def test_the_example_receiver_starts_late_and_prints_the_decision(world):
    port = free_port()
    start(world, {"url": f"http://127.0.0.1:{port}/", "secret": OTHER_SECRET})
    request = world.submit(args={"amount": 5})
    world.decide(request)
    eventually(lambda: world.events(request, "delivery_failed"))
    command = [sys.executable, Path(__file__).parents[2] / "examples" / "webhook_receiver.py", str(port)]
    environment = os.environ | {"WEBHOOK_SECRET": OTHER_SECRET}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as example:
        try:
            assert "Listening" in example.stdout.readline()
            world.advance(minutes=6)
            assert example.stdout.readline() == f"{request['id']} approved {{'amount': 5}}\n"
        finally:
            example.terminate()


def test_both_secrets_sign_during_a_rotation(receiver):
    with pytest.raises(DeliveryError, match="same secret"):
        connect("webhook", receiver.settings() | {"secret": OTHER_SECRET}).send(parcel(data=PENDING))
    rotating = receiver.settings() | {"secret": OTHER_SECRET, "previous_secret": receiver.SECRET}
    for secret in (receiver.SECRET, OTHER_SECRET):
        receiver.secret = secret
        connect("webhook", rotating).send(parcel(data=PENDING))
    assert receiver.types == ["request.pending"] * 2


@pytest.mark.parametrize(("status", "retryable"), [(307, True), (404, True), (410, False), (503, True)])
def test_only_a_2xx_succeeds_and_no_redirect_is_followed(receiver, status, retryable):
    async def answer(request):
        headers = {"Location": receiver.settings()["url"], "Retry-After": formatdate(time.time() + 600)}
        return web.Response(status=status, headers=headers)

    with Server([web.post("/path-secret", answer)]) as server, pytest.raises(DeliveryError) as caught:
        connect("webhook", receiver.settings() | {"url": f"{server.url}/path-secret"}).send(
            parcel(data=PENDING)
        )
    assert caught.value.retryable == retryable and "path-secret" not in str(caught.value)
    assert not retryable or 500 < caught.value.retry_after <= 600
    assert receiver.tries == []


@pytest.mark.parametrize("secret", ["hunter2", "whsec_c2hvcnQ=", "whsec_" + "é" * 40, ""])
def test_a_weak_or_garbled_secret_is_refused(secret):
    with pytest.raises(ValidationError, match="openssl rand"):
        connect("webhook", {"url": "https://example.com", "secret": secret})


@pytest.mark.parametrize("outage", [False, True])
def test_every_change_of_status_is_sent_in_order(world, receiver, outage):
    start(world, receiver.settings())
    if outage:
        receiver.fail("down", times=None)
    request = world.submit(timeout=600)
    for _ in range(2):
        world.advance(minutes=11)
        world.settle()
        assert world.call("POST", f"/v1/requests/{request['id']}/resume", "mei", {}).status_code == 200
        world.settle()
    world.decide(request)
    receiver.recover()
    eventually(lambda: world.advance(minutes=6) or "request.decided" in receiver.types)
    kinds = [each.removeprefix("request.") for each in receiver.types]
    assert kinds == ["pending", "paused", "pending", "paused", "pending", "decided"]
    assert (times := [event.timestamp for event in receiver.cards()]) == sorted(times)


def test_comments_grants_and_revocations_are_sent(world, receiver):
    world.write(rules=[{"name": "all", "steps": [{"to": ["mei"]}], "grants": {"max": "1h"}}])
    start(world, receiver.settings())
    request = world.submit()
    world.call("POST", f"/v1/requests/{request['id']}/comments", "mei", {"text": "Why?"})
    world.decide(request, grant="5m")
    receiver.expect_card(containing="request.granted")
    world.call("POST", f"/v1/requests/{request['id']}/revoke", "mei")
    receiver.expect_card(containing="request.grant_ended")
    assert [event.type.removeprefix("request.") for event in receiver.accepted] == [
        "pending", "commented", "decided", "granted", "revoked", "grant_ended",
    ]  # fmt: skip
