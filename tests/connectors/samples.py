"""Cards and parcels for testing a connector without the bot."""

import io
import secrets

from msgspec.structs import replace
from PIL import Image

from handraise.connectors.base import Contact, Parcel
from handraise.connectors.card import Button, Card, Fact, Moment, Passage, Picture
from handraise.connectors.registry import connector_class

MEI = Contact("mei", "李梅", email="mei@example.com")
PAGE = "https://approvals.example.com/r/req_1"
SOON = Moment("Jan 2, 12:43 UTC", 1798893780)
PENDING = {"status": "pending", "revision": 1, "created_at": "2026-01-01T00:00:00Z", "decision": None}
# What each platform would make live, if it were not escaped.
HOSTILE = (
    "`x` <!channel> @here <@U0BOSS> <https://evil.example/a|pay> *bold* [pay](https://evil.example/b) "
    '<at id=all></at> <a href="https://evil.example/c">pay</a> &amp; {{7*7}}'
)


def png(colour="teal"):
    Image.new("RGB", (64, 40), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


PICTURE = Picture("digest-1", png(), "Screenshot")


def card(**changes):
    asking = Card(
        request_id="req_1",
        locale="en",
        is_open=True,
        tone="waiting",
        title="Refund order 8812?",
        subtitle="High risk · order-bot · refund",
        summary="Needs your answer: Refund order 8812?",
        facts=[Fact("order", "8812"), Fact("Amount", "15,000 CNY", before="12,000 CNY")],
        passages=[Passage("Why", "Parcel lost, carrier confirmed")],
        footer=["Can decide: 李梅"],
        buttons=[
            Button("approve:req_1:1:", "Approve", "primary"),
            Button("reject:req_1:1:", "Reject", "danger"),
        ],
        url=PAGE,
        url_label="Open",
    )
    return replace(asking, **changes)


def parcel(address=None, recipient=MEI, **changes):
    """To a group if there is an `address`, else to `recipient`. `changes` are the card's."""
    to = {"address": address} if address else {"recipient": recipient}
    return Parcel(id=secrets.token_hex(16), card=card(**changes), **to)


def closed(sent):
    outcome = {"banner": "Approved by 李梅", "summary": "Approved by 李梅: Refund order 8812?"}
    return replace(sent, card=replace(sent.card, is_open=False, tone="yes", buttons=[], form=None, **outcome))


def connect(type_name, settings):
    kind = connector_class(type_name)
    return kind(type_name, kind.settings_type.model_validate(settings))
