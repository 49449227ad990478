"""Makes inbox.png and request.png from made-up data: python -m docs.images.inbox"""

import base64
import tempfile
from pathlib import Path

from tests.bot.web.browsing import chromium, sign_in
from tests.world import BASE, World

HERE = Path(__file__).parent
CONFIG = {
    "agents": {name: {"token": f"{name}-token"} for name in ("order-bot", "ads-agent", "ops-agent")},
    "people": {name: person | {"name": name.title()} for name, person in BASE["people"].items()},
    "roles": BASE["roles"] | {"admin": ["mei"]},
    "actions": {
        "refund": {"order": {"label": "Order"}, "amount": {"label": "Amount", "unit": "CNY"}},
        "set_budget": {"campaign": {"label": "Campaign"}, "daily": {"label": "Daily budget", "unit": "CNY"}},
    },
    "rules": [{"name": "finance", "steps": [{"to": ["finance"], "wait": "2h"}, {"to": ["risk"]}]}],
}
SHOP = """<body style="font: 17px sans-serif; margin: 0; background: #f4f5f7; color: #222">
<p style="margin: 0; padding: 14px 28px; background: #25324d; color: white">Example Shop · Orders</p>
<div style="margin: 22px 28px; padding: 6px 24px 26px; background: white">
<h3>Order 8812</h3><p>Espresso machine × 1 · ¥1,200.00 · Parcel lost in transit</p>
<button style="font: inherit; padding: 8px 20px; margin-right: 20px">Send again</button>
<button style="font: inherit; padding: 8px 20px" id="refund">Refund ¥1,200.00</button></div>"""


def fill(world, browser):
    """Returns the request that has a screenshot."""
    shop = browser.new_page(viewport={"width": 860, "height": 270})
    shop.set_content(SHOP)
    box = [round(shop.locator("#refund").bounding_box()[side]) for side in ("x", "y", "width", "height")]
    drop = {"database": "orders", "table": "invoices_2019"}
    world.submit(
        "ops-agent", action="drop_table", title="Drop an archived table?", args=drop, risk="critical"
    )
    world.advance(minutes=17)
    world.submit(
        "ops-agent", kind="choose", action="save", title="Which button saves the report?", risk="low",
        options=["Save", "Save as", "Save a copy"], suggested="Save",
    )  # fmt: skip
    for order, amount in (("8790", 89), ("8804", 240)):
        world.advance(minutes=6)
        world.submit(title=f"Refund order {order}?", args={"order": order, "amount": amount}, risk="medium")
    world.advance(minutes=4)
    world.submit(
        "ads-agent", action="set_budget", title="Raise the spring campaign's budget?",
        args={"campaign": "Spring sale", "daily": 12000}, before={"daily": 8000}, editable=["daily"],
    )  # fmt: skip
    world.advance(minutes=3)
    return world.submit(
        args={"order": "8812", "amount": 1200},
        editable=["amount"],
        reasoning="The carrier confirmed that the parcel is lost. The customer wants a refund, "
        "not a new one.",
        steps=["Read the customer's message", "Checked the tracking number", "Opened the order"],
        confidence=0.92,
        task="ticket-4471",
        screenshot=base64.b64encode(shop.screenshot()).decode(),
        highlight=[box],
    )


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        world = World(Path(folder))
        try:
            request = fill(world.start(**CONFIG), browser)
            page = browser.new_page(viewport={"width": 1280, "height": 840}, device_scale_factor=1.5)
            sign_in(page, world, "mei")
            for order in ("8790", "8804"):
                page.get_by_label(f"Select: Refund order {order}?").check()
            page.get_by_role("heading", name="For me").click()
            page.screenshot(path=HERE / "inbox.png")
            page.goto(request["url"])
            page.screenshot(path=HERE / "request.png")
        finally:
            world.close()


if __name__ == "__main__":
    main()
