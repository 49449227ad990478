import pytest
from msgspec.structs import replace

from handraise.bot.desk import commit
from handraise.connectors.feishu.connector import FeishuConnector
from handraise.core import claiming, deciding, seats
from tests.chaos import checker
from tests.chaos.office import Office, config
from tests.chaos.run import run, settle_and_check
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack


@pytest.mark.timeout(600)
def test_no_promise_breaks_while_everything_is_killed(durable_world):
    faults, counts = run(durable_world, requests=150, seed=1, pause=2)
    assert faults == []
    assert sum(counts["requests"].values()) == 150 and counts["requests"]["approved"] > 75
    assert {"redis", "bot", "worker"} <= set(counts["blows"]), counts


def test_the_checker_notices_a_product_that_is_broken_on_purpose(world, monkeypatch):
    take_claim, write_events, require_open = claiming.take_claim, commit.write_events, deciding.require_open

    def claim_again(change, command, **options):
        change.set(claims={})
        take_claim(change, command, **options)

    def forget_some(transaction, events, digest):
        write_events(transaction, [each for each in events if each.detail.get("title") != "Order 7."], digest)

    monkeypatch.setattr(seats.Seats, "holders_in", lambda *_: ["mei", "omar", "otto"])
    monkeypatch.setattr(claiming, "take_claim", claim_again)
    monkeypatch.setattr(commit, "write_events", forget_some)
    monkeypatch.setattr(FeishuConnector, "update", lambda self, ref, parcel: ref)
    monkeypatch.setattr(FeishuConnector, "traits", replace(FeishuConnector.traits, settle=0))
    with FakeSlack() as slack, FakeFeishu() as feishu:
        slack.events_url, feishu.events_url = f"{world.url}/slack/events", f"{world.url}/feishu/events"
        world.start(**config(slack, feishu, "http"))
        waiting = world.submit(title="Order 999.", args={"desk": 1, "needs": 1, "amount": 100})
        feishu.expect_card("oc_0", "Order 999.")
        office = Office(2, [world.url], world.redis.url, slack, feishu, patience=60)
        office.work(30)
        office.notes.accepted[waiting["id"]] = 1
        world.decide(waiting, "otto")
        monkeypatch.setattr(deciding, "require_open", lambda *_: None)
        world.decide(waiting, "mei", "reject")
        monkeypatch.setattr(deciding, "require_open", require_open)
        faults = settle_and_check(world, office.notes, slack, feishu)
        world.stop()
    kinds = {fault.partition(":")[0] for fault in faults}
    assert {
        "lost",
        "decided twice",
        "claimed twice",
        "ineligible",
        "card",
        "stage skipped",
        "own request",
    } <= kinds

    record = world.folder / "record.jsonl"
    assert checker.read_record(record)[1] == []
    record.write_bytes(record.read_bytes().replace(b'"otto"', b'"omar"', 1))
    assert checker.read_record(record)[1]


def test_the_checker_notices_someone_who_counts_in_two_stages():
    history = [
        {"type": "handed_over", "by": "lena", "detail": {"to": "mei"}},
        {"type": "approval", "by": "mei", "revision": 1, "detail": {"on_behalf_of": "lena"}},
        {"type": "approval", "by": "mei", "revision": 1},
    ]
    assert [each.partition(":")[0] for each in checker.check_stages("r", history, 1)] == ["counted twice"]
