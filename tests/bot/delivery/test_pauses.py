"""A worker stands still for longer than its lease, and another does its work meanwhile."""

import time
from types import SimpleNamespace

import pytest

from handraise.bot.delivery import reconciler
from handraise.bot.delivery.drain import drain
from handraise.connectors.slack.connector import SlackConnector
from handraise.model.commands import Answer, Decide
from handraise.store.coordination import lease
from handraise.store.requests.lookup import find_timeline
from tests.commands import actor, ask, still_commands


@pytest.fixture
def commands(world, slack, monkeypatch):
    monkeypatch.setattr(reconciler, "take_turn", lambda *_, update: None)
    return still_commands(world, rules=[world.config["rules"][0] | {"approvals": 2}])


def deliver(commands):
    drain(commands, "slack", "slack:C0FIN")


def approve(commands, case, person):
    commands.apply(case.id, Decide(actor(person), Answer(verdict="approve", revision=1), saw_whole=True))


def pause_before(owner, name, commands, monkeypatch, meanwhile=lambda: None):
    real = getattr(owner, name)

    def paused(*arguments, **options):
        monkeypatch.setattr(owner, name, real)
        monkeypatch.setattr(lease, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 6))
        commands.store.redis.delete(lease.lease_key("lease:slack:C0FIN"))
        meanwhile()
        deliver(commands)
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, paused)


def test_an_edit_that_lands_late_is_put_right(commands, slack, monkeypatch):
    case = ask(commands)
    deliver(commands)
    approve(commands, case, "mei")
    pause_before(SlackConnector, "update", commands, monkeypatch, lambda: approve(commands, case, "omar"))
    deliver(commands)
    (card,) = slack.cards()
    assert "Approve" in card.buttons
    deliver(commands)
    assert "Approved by" in card.text and "Approve" not in card.buttons


def test_it_does_not_post_the_card_again(commands, slack, monkeypatch):
    case = ask(commands)
    pause_before(reconciler.Reconciler, "parcel", commands, monkeypatch)
    deliver(commands)
    for person in ("mei", "omar"):
        approve(commands, case, person)
    deliver(commands)
    (card,) = slack.cards()
    assert "Approved by" in card.text


@pytest.mark.parametrize("step", [(SlackConnector, "_post"), (reconciler.outbox, "note_posted")])
def test_a_pause_inside_a_post_leaves_one_card_and_it_ends_true(commands, slack, monkeypatch, step):
    case = ask(commands)
    pause_before(*step, commands, monkeypatch)
    deliver(commands)
    for person in ("mei", "omar"):
        approve(commands, case, person)
    deliver(commands)
    (card,) = slack.cards()
    assert "Approved by" in card.text and "Approve" not in card.buttons


def test_a_second_copy_that_cannot_be_deleted_is_on_record(commands, slack, monkeypatch):
    case = ask(commands)
    slack.fail("cant_delete_message", on="chat.delete")
    pause_before(SlackConnector, "_post", commands, monkeypatch)
    deliver(commands)
    assert "a second copy could not be deleted" in str(find_timeline(commands.store, case.id))
