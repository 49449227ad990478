import time

import pytest
from msgspec.structs import replace
from pydantic import ValidationError

from handraise.connectors.base import DeliveryError
from tests.connectors.samples import PAGE, closed, connect, parcel
from tests.fakes.pagerduty import FakePagerDuty
from tests.fakes.waiting import eventually


@pytest.fixture
def pagerduty():
    with FakePagerDuty() as fake:
        yield fake


@pytest.fixture
def pager(pagerduty):
    return connect("pagerduty", pagerduty.settings())


def actions(pagerduty):
    return [event["event_action"] for event in pagerduty.events]


def test_it_triggers_once_and_resolves_once(pagerduty, pager):
    sent = parcel(summary="退" * 500)
    ref = pager.update(pager.send(sent), sent)
    pager.update(pager.update(ref, closed(sent)), closed(sent))
    assert actions(pagerduty) == ["trigger", "resolve"]
    (alert,) = pagerduty.alerts
    assert alert.resolved and alert.links == [PAGE] and "Amount: 12,000 CNY → 15,000 CNY" in alert.text


def test_a_request_that_closed_before_its_page_wakes_nobody(pagerduty, pager):
    pager.update(pager.send(sent := closed(parcel())), sent)
    assert pagerduty.events == []


def test_a_page_that_may_have_got_through_is_resolved_and_not_sent_again(pagerduty, pager):
    pagerduty.fail("after_accepting")
    with pytest.raises(DeliveryError):
        pager.send(sent := parcel())
    pager.send(replace(closed(sent), tried_at=time.time()))
    assert actions(pagerduty) == ["trigger", "resolve"] and pagerduty.alerts[0].resolved


def test_a_changed_routing_key_is_reported_since_its_resolve_would_be_dropped(pagerduty, pager):
    ref = pager.send(sent := parcel())
    with pytest.raises(DeliveryError, match="resolve the alert handraise-req_1"):
        connect("pagerduty", pagerduty.settings() | {"routing_key": "k" * 32}).update(ref, closed(sent))
    assert pagerduty.ROUTING_KEY not in str(ref)


@pytest.mark.parametrize(("kind", "retryable", "wait"), [("429", True, 30), ("400", False, None)])
def test_refusals(pagerduty, pager, kind, retryable, wait):
    pagerduty.fail(kind)
    with pytest.raises(DeliveryError) as caught:
        pager.send(parcel())
    assert (caught.value.retryable, caught.value.retry_after) == (retryable, wait)


def test_doctor_pages_nobody(pagerduty, pager):
    pagerduty.fail("400")
    assert [pager.diagnose([], [])[0].ok for _ in range(2)] == [False, True]
    assert pagerduty.alerts == []


def test_a_rest_api_key_is_no_routing_key():
    with pytest.raises(ValidationError, match="Integration Key"):
        connect("pagerduty", {"routing_key": "u+abcdefghijklmnopqr"})


def test_a_step_pages_with_a_link_that_decides_nothing(world, pagerduty):
    steps = [{"to": ["finance"], "wait": "5m"}, {"to": ["lena"], "via": ["pagerduty"]}]
    world.start(connectors={"pagerduty": pagerduty.settings()}, rules=[{"name": "all", "steps": steps}])
    request = world.submit(args={"payee": "someone@example.org"})
    world.advance(minutes=5)
    alert = pagerduty.expect_card()
    assert alert.links == [request["url"]] and "someone@example.org" not in alert.text
    assert world.decide(request, "lena").status_code == 200
    eventually(lambda: alert.resolved)
    world.advance(hours=1)
    world.settle()
    assert actions(pagerduty) == ["trigger", "resolve"]
