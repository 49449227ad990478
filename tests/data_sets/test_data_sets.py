"""This version opens what each released version wrote, and carries on from it."""

import json
import shutil
import time
from decimal import Decimal
from pathlib import Path

import pytest

from handraise.bot.audit import seal_events, verify_store
from handraise.bot.audit.lines import public_keys
from handraise.store.blobs.files import Folder
from handraise.store.requests.attachments import read_parts
from handraise.store.requests.cases import raise_format
from handraise.store.requests.lookup import all_cases, find_deliveries, find_task
from handraise.store.store import Store
from tests.data_sets.make import redeem
from tests.fakes.webhook import FakeReceiver

VERSIONS = ["0.1.0", "0.2.0", "0.3.0"]


@pytest.fixture(params=VERSIONS)
def facts(request, world):
    folder = Path(__file__).parent / request.param
    facts, redis = json.loads((folder / "facts.json").read_text()), world.redis.client()
    for line in (folder / "redis.jsonl").read_text().splitlines():
        redis.execute_command(*json.loads(line))
    shutil.copytree(folder / "files", world.folder / ".handraise")
    world.clock.offset = facts["at"] - time.time()
    raise_format(Store(world.redis.url, Folder(world.folder)))
    with FakeReceiver() as receiver:
        world.start(**facts["config"], connectors={"webhook": receiver.settings()})
        yield facts
        world.stop()


def test_it_opens_and_carries_on(world, facts):
    requests, commands = facts["requests"], world.commands
    assert [{"id": case.id, "status": case.status} for case in all_cases(commands.store)] == list(
        requests.values()
    )
    for each in requests.values():
        assert world.read(each, "mei")["status"] == each["status"]
        assert world.events(each)[0].type == "asked"

    archived = world.read(requests["archived"])
    assert (archived["args"], archived["claims"]["act"]["ok"]) == ({"amount": Decimal("12.5")}, True)
    assert find_deliveries(commands.store, archived["id"])["webhook:"].sent_at
    assert find_task(commands.store, "order-bot", "old")[0].id == "old"
    assert find_task(commands.store, "order-bot", "new")[1][0].text == "Opened it"
    for name in ("archived", "pending"):
        assert world.call("GET", f"/v1/requests/{requests[name]['id']}/screenshot").content[1:4] == b"PNG"

    assert world.submit(key="rejected")["decision"]["feedback"] == "Not this one"
    assert world.call("POST", f"/v1/requests/{requests['edited']['id']}/claim").json()["args"] == {
        "amount": 40
    }
    assert world.decide(requests["half approved"], "omar").json()["decision"]["by"] == ["mei", "omar"]
    assert world.decide(requests["choice"], verdict="answer", choice="Save as").status_code == 200
    assert world.decide(requests["paused"]).status_code == 200
    assert world.read(requests["paused"])["checkpoint"] == {"step": 3}
    world.advance(minutes=61)
    assert world.decide(requests["pending"], "lena").status_code == 200

    seal_events(commands, at_once=True)
    report = verify_store(commands.store, commands.setup.keyring, expect=facts["head"])
    decided = requests.keys() - {"second stage", "handed over", "discussed", "second item"}
    assert (report.faults, report.requests, report.screenshots) == ([], len(decided), 2)
    assert public_keys(commands.setup.keyring) == [facts["key"]]


@pytest.mark.parametrize("facts", VERSIONS[1:], indirect=True)
def test_stages_grants_absences_and_second_thoughts_carry_on(world, facts):
    requests = facts["requests"]

    def claim(name):
        return world.call("POST", f"/v1/requests/{requests[name]['id']}/claim")

    assert world.read(requests["second stage"])["notes"] == [{"by": "mei", "text": "The invoice matches"}]
    decision = world.decide(requests["second stage"], "otto").json()["decision"]
    assert (decision["by"], decision["on_behalf_of"]) == (["mei", "otto"], {"otto": "lena"})

    assert world.decide(requests["handed over"], "omar").status_code == 403
    assert world.decide(requests["handed over"], "otto").status_code == 200

    covered = world.submit(action="shop.update", args={"shop": "berlin"})
    assert covered["decision"]["grant"] == requests["granted"]["id"]
    uses = world.call("GET", f"/v1/grants/{requests['granted']['id']}/uses", "mei").json()["items"]
    assert {use["id"] for use in uses} == {covered["id"], requests["by grant"]["id"]}

    assert claim("revoked").json()["code"] == "revoked"
    assert [comment["text"] for comment in world.read(requests["discussed"])["comments"]] == ["哪个订单？"]
    assert "DROP TABLE carts" in read_parts(world.commands.store, world.case(requests["discussed"]))[0]

    assert claim("in grace").status_code == 409
    world.advance(minutes=6)
    assert claim("in grace").status_code == 200


@pytest.mark.parametrize("facts", VERSIONS[2:], indirect=True)
def test_receipts_plans_and_enrolled_agents_carry_on(world, facts):
    requests = facts["requests"]
    assert redeem(world, requests["redeemed"]["id"]).json()["code"] == "redeemed"
    assert redeem(world, requests["unredeemed"]["id"], facts["receipt"]).json()["by"] == ["mei"]

    item = {"action": "refund", "title": "second item", "args": {"amount": 9}}
    plan = world.call(
        "POST", "/v1/plans", body={"title": "second item", "key": "second item", "items": [item]}
    )
    assert [each["id"] for each in plan.json()["items"]] == [requests["second item"]["id"]]
    assert world.submit(task=plan.json()["task"], **item)["id"] == requests["second item"]["id"]

    assert world.commands.setup.enrollment(facts["enrolled"], world.clock()).agent == "omar@laptop"
