"""The main job: an agent's process blocks, a person answers in Slack, and the agent goes on."""

import os
import subprocess
import sys

import pytest

from tests.connectors.samples import png
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.waiting import eventually

AGENT = """
import sys
from handraise import Client

decision = Client().approve(
    "refund", "Refund order 8812?", args={"order": "8812", "amount": 12000}, editable=["amount"],
    reasoning="Parcel lost, carrier confirmed", screenshot=open(sys.argv[1], "rb").read(),
)
print(decision.status, decision.args["amount"], *decision.by, decision.via)
"""


@pytest.mark.parametrize("mode", ["socket", "http"])
def test_an_approver_edits_the_amount(world, tmp_path, mode):
    with FakeSlack() as slack, FakeFeishu() as feishu:
        slack.add_user("U_MEI", email="mei@example.com")
        slack.add_group("C0FIN", ["U_MEI", "U_GUEST"])
        slack.events_url, slack.file_refusals = f"{world.url}/slack/events", 1
        feishu.add_group("oc_fin")
        world.start(
            connectors={"slack": slack.settings(mode), "feishu": feishu.settings("http")},
            rules=[
                {"name": "refunds", "steps": [{"to": ["finance"], "via": ["slack:C0FIN", "feishu:oc_fin"]}]}
            ],
        )
        (screenshot := tmp_path / "screen.png").write_bytes(png())
        environment = os.environ | {"HANDRAISE_URL": world.url, "HANDRAISE_TOKEN": "order-bot-token"}
        command = [sys.executable, "-c", AGENT, screenshot]
        agent = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        try:
            card, copy = slack.expect_card("C0FIN", "12000", timeout=90), feishu.expect_card("oc_fin")
            assert card.has_picture and card.buttons == ["Approve", "Reject", "Respond…"]

            card.click("U_GUEST", "Approve")
            (refusal,) = eventually(lambda: slack.private_texts("U_GUEST"))
            (request,) = world.open_requests()
            assert "mei, omar" in refusal and world.events(request, "refused")
            assert card.edits == 0 and agent.poll() is None

            form = card.open("U_MEI")
            assert list(form.submit({"amount": "a bit more"})) == ["amount"]
            assert form.submit({"amount": "15000"}) == {}
            assert agent.communicate(timeout=60)[0] == "approved 15000 mei slack\n"
        finally:
            agent.kill()
            agent.wait()
        for each in (card, copy):
            eventually(lambda each=each: "Approved by mei" in each.text and not each.buttons)
            assert "15000" in each.text
        world.stop()
