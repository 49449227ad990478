"""What a master has taken and no replica has confirmed reaches no file and no card."""

from contextlib import suppress

import pytest

from handraise.bot.audit import chain_events, notice_rollback, seal_events
from handraise.bot.delivery.drain import drain
from handraise.store import store
from handraise.store.delivery import outbox
from handraise.store.store import Unconfirmed
from tests.commands import ask, still_commands
from tests.fakes.slack import FakeSlack

pytestmark = pytest.mark.usefixtures("each_server")


@pytest.fixture
def commands(world, monkeypatch):
    """Its Redis has no replica, like a master that wakes after a fail-over."""
    monkeypatch.setattr(store, "_REPLICA_MS", 1)
    with FakeSlack() as world.slack:
        world.slack.add_group("C0FIN", [])
        rules = [{"name": "default", "steps": [{"to": ["finance"], "via": ["slack:C0FIN"]}]}]
        connectors = {"slack": world.slack.settings("http")}
        commands = still_commands(world, redis_replicas=1, rules=rules, connectors=connectors)
        for step in (lambda: ask(commands), lambda: chain_events(commands.store, commands.clock())):
            with pytest.raises(Unconfirmed):
                step()
        yield commands


@pytest.mark.parametrize("job", [notice_rollback, seal_events])
def test_no_file_gets_ahead_of_the_next_master(world, commands, job):
    world.clock.offset += 61
    for _ in range(3):
        with suppress(Unconfirmed):
            job(commands)
    assert [*commands.store.files.under("witness"), *commands.store.files.under("audit")] == []


def test_no_card_is_posted_or_blamed(world, commands):
    for _ in range(3):
        with pytest.raises(Unconfirmed):
            drain(commands, "slack", "slack:C0FIN")
    assert world.slack.cards() == [] and outbox.failures(commands.store) == []
