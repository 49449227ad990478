import time
from collections import Counter

import pytest

from handraise.connectors.base import DeliveryError
from handraise.model.request import Request
from handraise.store.requests.cases import read_cases
from tests.fakes.waiting import eventually


class StillClock:
    """Moves only when told, so that a slow machine cannot stretch the five seconds."""

    def __init__(self):
        self.start, self.offset = time.time(), 0.0

    def __call__(self):
        return self.start + self.offset


@pytest.fixture
def batching(world, slack):
    world.clock = StillClock()
    return world.start(rules=[world.config["rules"][0] | {"batch": True, "approvals": 1}])


def submit(world, number, agent="order-bot", **fields):
    fields = {"args": {"order": number, "amount": 20}} | fields
    return world.commands.submit(agent, Request("refund", f"Refund order {number}?", **fields))[0].id


def statuses(world, ids):
    return [each.status for each in read_cases(world.commands.store, ids)]


def test_200_requests_in_5_seconds_make_at_most_10_cards_and_each_gets_its_own_answer(batching, slack):
    ids = []
    for number in range(200):
        ids.append(submit(batching, number))
        batching.clock.offset += 5 / 200
        if number % 20 == 0:
            time.sleep(0.15)  # lets the workers see the requests as they come
    batching.advance(seconds=2)
    eventually(lambda: all(batching.events(each, "delivered") for each in ids), timeout=90)
    cards = slack.cards("C0FIN")
    assert len(cards) <= 10
    rejected = int(cards[0].buttons[1].split()[-1])
    cards[0].click("U_OMAR", cards[0].buttons[1])
    for card in cards[1:]:
        card.click("U_MEI", card.buttons[0])
    eventually(lambda: Counter(statuses(batching, ids)) == {"rejected": rejected, "approved": 200 - rejected})
    assert all(len(batching.events(each, "decided")) == 1 for each in ids)
    eventually(lambda: not any(card.buttons for card in cards), timeout=60)


def test_all_covers_exactly_what_was_shown_whole_and_never_a_critical_one(batching, slack):
    batching.configure(rules=[batching.config["rules"][0] | {"approvals": 2}])
    plain, edited = submit(batching, 1), submit(batching, 2, editable=["amount"])
    masked, critical = (
        submit(batching, 3, args={"phone": "13812345678"}),
        submit(batching, 4, risk="critical"),
    )
    slack.expect_card("C0FIN", "Critical risk")
    batching.advance(seconds=2)
    card = slack.expect_card("C0FIN", "3 requests")
    assert card.buttons == ["Approve all 2", "Reject all 3", "Pick…"] and "13812345678" not in card.text
    stale = card.as_seen_now()
    batching.decide(edited, "omar", args={"amount": 2000})
    later = submit(batching, 5)
    stale.click("U_OTTO", "Approve all 2")
    eventually(lambda: slack.private_texts("U_OTTO"))
    stale.click("U_MEI", "Approve all 2")
    assert "1 of 2" in eventually(lambda: slack.private_texts("U_MEI"))[0]
    approvals = [
        [each.person for each in batching.case(id).approvals]
        for id in (plain, edited, masked, critical, later)
    ]
    assert approvals == [["mei"], ["omar"], [], [], []]


def test_some_can_be_picked(batching, slack):
    ids = sorted(submit(batching, number) for number in range(3))
    batching.advance(seconds=2)
    card = slack.expect_card("C0FIN", "3 requests")
    picker = card.open("U_MEI", "Pick…")
    assert list(picker.submit({"Decision": "Approve"})) == ["Requests"]
    picked = [f"{number + 1}. {batching.case(ids[number]).code}" for number in (0, 2)]
    assert picker.submit({"Requests": picked, "Decision": "Approve"}) == {}
    assert statuses(batching, ids) == ["approved", "pending", "approved"]
    eventually(lambda: card.buttons[0] == "Approve all 1")


def test_a_backlog_past_the_rate_limit_becomes_a_digest(world, slack):
    world.start()
    ids = [submit(world, number) for number in range(120)]
    eventually(lambda: all(world.events(each, "delivered") for each in ids), timeout=90)
    digest = slack.expect_card("C0FIN", "Too many to send one by one")
    assert f"{world.url}/" in digest.links and not digest.buttons
    assert len(slack.cards("C0FIN")) < 45


@pytest.mark.parametrize("error", [KeyError("a bug"), DeliveryError("it is filtered", retryable=False)])
def test_one_bad_request_holds_up_neither_its_batch_nor_the_chat(batching, slack, monkeypatch, error):
    connector = batching.commands.setup.connectors["slack"]
    send = connector.send

    def choosy(parcel):
        if "order 666" in repr(parcel.card):
            raise error
        return send(parcel)

    monkeypatch.setattr(connector, "send", choosy)
    bad, good = submit(batching, 666), submit(batching, 1)
    batching.advance(seconds=2)
    slack.expect_card("C0FIN", "Refund order 1?")
    submit(batching, 2, risk="critical")
    slack.expect_card("C0FIN", "Refund order 2?")
    assert batching.events(good, "delivery_failed")[0].detail["batch"]
    assert str(error) in batching.events(bad, "delivery_failed")[-1].detail["error"]
    assert not batching.events(good, "unreachable")


def test_a_card_holds_one_task_and_names_its_goal(batching, slack):
    runs = [{"task": "march", "goal": "Refund lost parcels"}, {"task": "april", "goal": "Refund duplicates"}]
    ids = [submit(batching, number, **runs[number % 2]) for number in range(4)]
    stray = submit(batching, 999)
    batching.advance(seconds=3)
    eventually(lambda: len(slack.cards("C0FIN")) == 3)
    (march,) = [each for each in slack.cards("C0FIN") if "Refund lost parcels" in each.text]
    assert "march" in march.text
    march.click("U_MEI", "Approve all 2")
    eventually(lambda: statuses(batching, [*ids, stray]) == ["approved", "pending"] * 2 + ["pending"])
