"""Cleared, untouched and absent are three things, in chat and on a page."""

from contextlib import closing

import pytest
from pydantic import BaseModel

from handraise.agent_runtime.protocol.models import instance_of, schema_of
from handraise.bot.chat.inbound import ChatFront
from handraise.connectors.base import Press
from handraise.connectors.dingtalk import form as dingtalk
from handraise.connectors.feishu import form as feishu
from handraise.connectors.slack.views import InputState
from tests.bot.web.browsing import Visitor

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture(params=["chat", "page"])
def send(request, world, slack):
    """Submits these boxes with a yes, and says whether that was taken."""
    world.start()
    front = ChatFront(world.commands, "slack")

    def in_chat(asked, **boxes):
        token, inputs = f"submit:{asked['id']}:1:whole", boxes | {"verdict": "yes"}
        return front.press(Press(account="U_MEI", event_id=f"{token}{boxes}", token=token, inputs=inputs)).ok

    with closing(Visitor(world, "mei")) as mei:
        yield (
            in_chat
            if request.param == "chat"
            else lambda asked, **boxes: mei.answer(asked, **boxes).is_success
        )


def test_cleared_is_neither_untouched_nor_the_default(world, send):
    request = world.submit(args={"amount": 1200, "memo": "rush"}, editable=["amount", "memo"])
    assert not send(request, f0="", f1="rush") and not send(request, f0=" ")
    assert send(request, f1="")
    assert world.case(request).args == {"amount": 1200, "memo": ""}

    class Form(BaseModel):
        name: str
        note: str = "Sorry"
        tip: int | None = 5
        count: int = 1
        key: str = TOKEN

    def ask():
        return world.submit(kind="input", form=schema_of(Form), suggested={"name": "Mei", "count": 2})

    def answer(request):
        return instance_of(Form, world.read(request)["decision"]["values"], "")

    request = ask()
    assert not send(request, f0="  ") and not send(request, f3="") and not send(request, f4="••••x")
    assert send(request, f1="", f2="", f4="••••")
    assert answer(request) == Form(name="Mei", note="", tip=None, count=2)


def test_each_platform_passes_an_emptied_box_on_as_empty():
    assert InputState(value=None).text == ""
    assert feishu.inputs_from({"f0": None, "f1": ""}) == {"f0": "", "f1": ""}
    assert dingtalk.inputs_from({"f0": None, "f1": {"index": -1}}) == {"f0": "", "f1": ""}
