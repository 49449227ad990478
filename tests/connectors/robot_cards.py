"""Sample cards and a scripted Front, for the Feishu and DingTalk tests that need no bot."""

import io
import uuid

from msgspec.structs import replace
from PIL import Image

from handraise.connectors.base import Parcel, Reply
from handraise.connectors.card import Button, Card, Choice, Fact, Form, Input, Passage, Picture


def png(size=(320, 200)):
    file = io.BytesIO()
    Image.new("RGB", size, "teal").save(file, "PNG")
    return file.getvalue()


PICTURE = Picture("digest", png(), "Screenshot")
MARKUP = "`x` [pay](https://example.com/p) <at id=all></at> <a atId=1>a</a> **b** _i_ ~~s~~ &lt; ![](k) a\\*b"
COLOURS = [Choice("0", "Red"), Choice("1", "Blue")]
EVERY_INPUT = [
    Input("text", "Name", "text", "Mei"),
    Input("long", "Note", "multiline", hint="The agent reads this."),
    Input("code", "Code", "secret"),
    Input("day", "Day", "date", "2026-01-02"),
    Input("one", "Colour", "select", "1", choices=COLOURS),
    Input("many", "Colours", "checks", choices=COLOURS),
]


def form(*inputs, leads=False, token="submit:1"):
    return Form("Respond", list(inputs), Button(token, "Submit", "primary"), leads)


def open_card(**changes):
    card = Card(
        request_id="req_1",
        locale="en",
        is_open=True,
        tone="waiting",
        title="Refund order 8812?",
        subtitle="High risk · order-bot · refund",
        summary="Needs your answer: Refund order 8812?",
        facts=[Fact("Order", "8812", link="https://shop.example.com/o/8812"), Fact("Amount", "12000")],
        passages=[Passage("Why", "Parcel lost")],
        footer=["Type approve K7Q2"],
        buttons=[
            Button("approve:1", "Approve", "primary"),
            Button("reject:1", "Reject", "danger"),
            Button("respond:1", "Respond…", opens_form=True),
        ],
        form=form(Input("f0", "Amount", "text", "12000")),
    )
    return replace(card, **changes)


def closed_card(**changes):
    closed = {"is_open": False, "tone": "yes", "banner": "Approved by Mei", "buttons": [], "form": None}
    return open_card(**closed | {"footer": []} | changes)


def parcel(card=None, **where):
    return Parcel(id=uuid.uuid4().hex, card=card or open_card(), **where)


class ScriptedFront:
    def __init__(self):
        self.reply = Reply(ok=True)
        self.seen = []
        self.meanwhile = lambda: None

    def press(self, press):
        self.seen.append(press)
        self.meanwhile()
        return self.reply

    message = press
