"""The demo's agent: it is about to refund an order, and asks first. The shop and its order are made up."""

from collections.abc import Callable
from decimal import Decimal

from PIL import Image, ImageDraw, ImageFont

from handraise import Client, Request
from handraise.cli.common import console
from handraise.model.request import Bounds
from handraise.privacy.invisible import visible

_BUTTON = (560, 372, 200, 52)
_ROWS = {
    "Item": "Standing desk, oak, 160 cm",
    "Paid": "CNY 12,000.00",
    "Carrier": "Parcel reported lost in transit",
    "Refund": "CNY 12,000.00",
}


def order_page() -> Image.Image:
    image = Image.new("RGB", (820, 470), "#f3f5f8")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default
    draw.rectangle((0, 0, 820, 56), fill="#1f2a44")
    draw.text((28, 28), "Example Shop  /  Orders", "white", font(20), anchor="lm")
    draw.rounded_rectangle((28, 80, 792, 446), 10, "white", "#d9dee7")
    draw.text((56, 120), "Order 8812", "#111827", font(28), anchor="lm")
    for row, (label, value) in enumerate(_ROWS.items()):
        y = 180 + 46 * row
        draw.text((56, y), label, "#667085", font(19), anchor="lm")
        draw.text((200, y), value, "#111827", font(19), anchor="lm")
        draw.line((56, y + 23, 764, y + 23), "#eceff4")
    x, y, width, height = _BUTTON
    draw.rounded_rectangle((x, y, x + width, y + height), 8, "#1457e6")
    draw.text((x + width / 2, y + height / 2), "Issue refund", "white", font(20), anchor="mm")
    return image


def run_agent(url: str, token: str, announce: Callable[[str], None]) -> None:
    out = console()
    with (
        Client(url, token, redact=False) as client,
        client.task("order-8812", goal="Settle the complaint about order 8812") as task,
    ):
        for step in ("Opened order 8812", "Checked the carrier's tracking page"):
            task.step(step)
            out.print(f"agent: {step}")
        ticket = client.submit(
            Request(
                "refund",
                "Refund order 8812?",
                args={"order": "8812", "amount": Decimal(12000)},
                editable={"amount": Bounds(minimum=Decimal("0.01"))},
                reasoning="The carrier confirmed that the parcel is lost, and the customer wants a refund.",
                screenshot=order_page(),
                highlight=[_BUTTON],
            )
        )
        announce(ticket.id)
        decision = ticket.wait()
        if decision:
            with decision.claim():
                out.print(
                    f"agent: approved by {decision.by[0]}, so I refunded CNY {decision.args['amount']:,}"
                )
        else:
            out.print(f"agent: {decision.status}, so no refund. {visible(decision.feedback or '')}".strip())
