"""The clock goes back an hour. Redis's own cannot be moved, so its keys are aged as if it had."""

import time

import pytest

from handraise.model.case import Destination
from handraise.store.coordination.lease import Lease
from handraise.store.coordination.rate_limit import pause, paused_until, take_from
from handraise.store.delivery import outbox
from tests.commands import still_commands
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver

pytestmark = pytest.mark.usefixtures("each_server")

HOUR = 3600


def test_a_rate_limit_starts_again(commands):
    bucket = {"slack:C0FIN": (1 / 60, 2)}
    assert [bool(take_from(commands.store, bucket)) for _ in range(3)] == [False, False, True]
    commands.store.redis.incrbyfloat("handraise:pace:slack:C0FIN", HOUR * 1000)
    assert [bool(take_from(commands.store, bucket)) for _ in range(3)] == [False, False, True]


def test_a_dead_holders_lease_and_a_hold_last_no_longer(commands):
    store, channel = commands.store, Destination("slack", "C0FIN")
    store.transact(
        lambda each: (outbox.owe(each, "req_1", channel, 0), outbox.hold(each, "req_1", "slack", 1))
    )
    assert outbox.lease_on(store, channel.key).take() and Lease(store, "other", 0.1).take()
    for key in (f"handraise:lease:{channel.key}", outbox.hold_key("req_1", "slack"), "handraise:other"):
        store.redis.set(key, "dead", ex=HOUR)
    assert outbox.free_and_due(store, "slack", time.time(), 9) == []
    assert store.redis.ttl(f"handraise:lease:{channel.key}") <= 5
    assert outbox.held_for(store, ["req_1"], "slack") <= 30
    eventually(Lease(store, "other", 0.1).take)


def test_owed_cards_and_pauses_keep_their_distance(world):
    receiver, channel = FakeReceiver(), Destination("webhook")
    commands = still_commands(world, connectors={"webhook": receiver.settings()})
    receiver.close()
    store, now = commands.store, commands.clock()
    for request_id, due in (("req_now", now), ("req_later", now + 600)):
        store.transact(lambda each, id=request_id, due=due: outbox.owe(each, id, channel, due))
    pause(store, "webhook", now, 300)
    world.advance(hours=-1)
    now = commands.clock()
    assert outbox.free_and_due(store, "webhook", now + 60, 9) == [channel.key]
    assert outbox.due(store, channel.key, now + 60, 9) == ["req_now"]
    assert len(outbox.due(store, channel.key, now + 660, 9)) == 2
    assert 200 < paused_until(store, "webhook", now) - now < 360
