"""A worker stands still for longer than its lease, and another does its work meanwhile."""

import time
from types import SimpleNamespace

import pytest

from handraise.bot.delivery import reconciler
from handraise.bot.delivery.drain import drain
from handraise.connectors.slack.connector import SlackConnector
from handraise.model.commands import Answer, Decide
from handraise.store.coordination import lease
from tests.commands import actor, ask, still_desk


@pytest.fixture
def desk(world, slack, monkeypatch):
    monkeypatch.setattr(reconciler, "take_turn", lambda *_, update: None)
    return still_desk(world, rules=[world.config["rules"][0] | {"approvals": 2}])


def deliver(desk):
    drain(desk, "slack", "slack:C0FIN")


def approve(desk, case, person):
    desk.apply(case.id, Decide(actor(person), Answer(verdict="approve", revision=1), saw_whole=True))


def pause_before(owner, name, desk, monkeypatch, meanwhile=lambda: None):
    real = getattr(owner, name)

    def paused(*arguments, **options):
        monkeypatch.setattr(owner, name, real)
        monkeypatch.setattr(lease, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 6))
        desk.store.redis.delete(lease.lease_key("lease:slack:C0FIN"))
        meanwhile()
        deliver(desk)
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, paused)


def test_an_edit_that_lands_late_is_put_right(desk, slack, monkeypatch):
    case = ask(desk)
    deliver(desk)
    approve(desk, case, "mei")
    pause_before(SlackConnector, "update", desk, monkeypatch, lambda: approve(desk, case, "omar"))
    deliver(desk)
    (card,) = slack.cards()
    assert "Approve" in card.buttons
    deliver(desk)
    assert "Approved by" in card.text and "Approve" not in card.buttons


def test_it_does_not_post_the_card_again(desk, slack, monkeypatch):
    case = ask(desk)
    pause_before(reconciler.Courier, "parcel", desk, monkeypatch)
    deliver(desk)
    for person in ("mei", "omar"):
        approve(desk, case, person)
    deliver(desk)
    (card,) = slack.cards()
    assert "Approved by" in card.text
