import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from handraise.bot.audit import chain_events
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver
from tests.redis_server import free_port

ROOT = Path(__file__).parents[3]


def scrape(world):
    world.configure(metrics_open=True)
    chain_events(world.commands.store, world.commands.clock())
    response = world.call("GET", "/metrics", None)
    assert response.status_code == 200, response.text
    samples = (each for family in text_string_to_metric_families(response.text) for each in family.samples)
    return {
        " ".join(
            [each.name.removeprefix("handraise_"), *(each.labels[name] for name in sorted(each.labels))]
        ): each.value
        for each in samples
    }


def test_the_queue_and_the_time_to_decide_survive_a_restart(world):
    world.start(rules=[{"name": "refunds", "timeout": "1h", "steps": [{"to": ["finance"]}]}])
    assert scrape(world)["oldest_open_request_age_seconds"] == 0
    first, *_ = (world.submit() for _ in range(3))
    world.advance(minutes=20)
    assert world.decide(first).status_code == 200
    world.stop()
    found = scrape(world.start())
    assert (found["open_requests pending"], found["open_requests paused"]) == (2, 0)
    assert found["oldest_open_request_age_seconds"] == pytest.approx(1200, abs=200)
    assert found["decision_seconds_sum refunds"] == pytest.approx(1200, abs=200)
    buckets = [found[f"decision_seconds_bucket {bound} refunds"] for bound in ("600.0", "1800.0", "+Inf")]
    assert buckets == [0, 1, 1]
    assert (found["decisions_total approved api"], found["events_total asked"]) == (1, 3)


def test_delivery_backlog_failures_and_lag(world):
    with FakeReceiver(port := free_port()) as receiver:
        settings = receiver.settings()
    steps = [{"to": ["mei"], "wait": "1h"}, {"to": ["omar"], "via": ["webhook"], "wait": "1h"}]
    world.start(connectors={"webhook": settings}, rules=[{"name": "default", "steps": steps}])
    assert scrape(world)["delivery_failures_total send webhook"] == 0
    request = world.submit()
    world.advance(hours=1)
    eventually(lambda: world.events(request, "delivery_failed"))
    found = scrape(world)
    assert (found["delivery_backlog webhook"], found["failing_deliveries"]) == (1, 1)
    assert found["delivery_failures_total send webhook"] == 1
    world.advance(seconds=20)
    with FakeReceiver(port):
        eventually(lambda: world.events(request, "delivered"))
        world.settle()
    found = scrape(world)
    assert (found["delivery_backlog webhook"], found["failing_deliveries"]) == (0, 0)
    # From the step that owed the card, not from the request.
    assert 20 <= found["delivery_lag_seconds_sum webhook"] < 600


def test_metrics_are_closed_but_for_the_token(world):
    assert world.start().call("GET", "/metrics", None).status_code == 401
    world.configure(metrics_token=["new-token", "old-token"])
    statuses = [world.call("GET", "/metrics", who).status_code for who in (None, "ada", "new", "old")]
    assert statuses == [401, 401, 200, 200]


def test_the_docs_list_each_metric_and_the_alerts_use_no_other(world):
    served = set(re.findall(r"# TYPE (\w+)", world.start(metrics_open=True).call("GET", "/metrics").text))
    alerts = (ROOT / "deploy/prometheus/alerts.yaml").read_text().replace("_bucket", "")
    assert set(re.findall(r"handraise_\w+", alerts)) <= served
    assert set(re.findall(r"`(handraise_\w+)", (ROOT / "docs/guides/operations.md").read_text())) == served
