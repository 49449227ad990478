import io

import pytest
from PIL import Image

from handraise import Client
from handraise.browser import Guard
from handraise.redaction import ocr, screenshot
from tests.agent_runtime.browser.site import person, picture, yes

CANVAS = """<canvas id=drawn width=260 height=50></canvas><script>const pen = drawn.getContext('2d');
pen.font = '22px sans-serif'; pen.fillText('Call 13800138000', 10, 30)</script>"""


def hidden(page, image, selector):
    """For each element, whether its middle is one colour."""
    boxes = page.locator(selector).evaluate_all(
        "all => all.flatMap(e => [...e.getClientRects()].map(r => r.toJSON()))"
    )
    crops = [image.crop((b["left"] + 2, b["top"] + 4, b["right"] - 2, b["bottom"] - 4)) for b in boxes]
    return {len(each.getcolors(1 << 16)) == 1 for each in crops}


def shot(guard):
    return Image.open(io.BytesIO(guard.screenshot().png))


def test_text_is_covered_from_the_dom_without_ocr_and_left_out_of_the_card(
    bot, site, page, show, guard, monkeypatch
):
    monkeypatch.setattr(ocr, "read_text", lambda image: pytest.fail("OCR ran"))
    show(
        """<style>#note::after { content: "mei@example.com" }</style><form>
        <p>Due <span class=kept>48,000.00</span>, call <span class=gone>138<b>0013</b>8000</span> today
        <p style="width: 150px">Card <span class=gone>4111 1111 1111 1111</span>
        <p><input class=gone aria-label=Mobile value=13900139000> <span class=gone id=note></span>
        <div style="display: flex">
        <div class=gone style="width: 90px; overflow: hidden; text-overflow: ellipsis"
        >omar.khan@example.com</div><div class=kept>1,200.00</div></div><button id=pay>Pay</button></form>"""
    )
    with person(bot, site, yes()) as asked:
        assert guard.click("pay", "Pay?", "#pay")
    image, text = picture(bot, asked[0]), asked[0]["signals"]["text"]
    assert (hidden(page, image, ".gone"), hidden(page, image, ".kept")) == ({True}, {False})
    assert asked[0]["scanned"] and text.startswith("Due 48,000.00, call •••• today")
    assert not any(part in text for part in ("0013", "1111", "example"))


def test_what_a_dialog_hides_puts_no_cover_on_the_dialog(page, show, guard):
    rows = "".join(f"<tr><td>1380013800{n}<td>mei{n}@example.com" for n in range(9))
    show(
        f"<table>{rows}<tr><td><span class=gone>13900139000</span></table>"
        "<dialog id=ask style='margin: 20px'>"
        "<p class=kept>Pay 48,000.00 to the supplier now?<p><span class=gone>13700137000</span></dialog>"
        "<script>ask.showModal()</script>"
    )
    image, plain = shot(guard), Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    x, y, width, height = guard.element(".kept").box
    area = (x, y, x + width, y + height)
    assert image.crop(area).tobytes() == plain.crop(area).tobytes() and hidden(page, image, ".gone") == {True}


def test_a_canvas_goes_to_ocr_and_without_ocr_is_covered(page, show, guard, monkeypatch):
    show(CANVAS)
    ((x, _, width, _),) = guard.screenshot().covered
    assert 60 < x < 85 and 125 < width < 175
    monkeypatch.setattr(screenshot, "_ocr_installed", lambda: False)
    assert hidden(page, shot(guard), "canvas") == {True}


def test_the_clients_settings_and_the_mask_apply(bot, page, show):
    show("<p><span id=own>VIP-8812</span> <span id=phone>13800138000</span> <span id=masked>Plan B</span>")
    mask = [page.locator("#masked").bounding_box()]
    for options, gone in (
        ({"redact": False}, ["masked"]),
        ({"redact_keep": ["phones"]}, ["masked"]),
        ({"redact_patterns": [r"VIP-\d+"]}, ["own", "phone", "masked"]),
    ):
        with Client(bot.url, "order-bot-token", **options) as client:
            image = shot(Guard(page, client, mask=mask))
        assert [id for id in ("own", "phone", "masked") if hidden(page, image, f"#{id}") == {True}] == gone


def test_a_redrawn_canvas_is_a_change(bot, site, page, show, client):
    show(CANVAS)
    with person(bot, site, yes("pen.fillRect(0, 0, 40, 40)"), yes()) as asked:
        page.evaluate("drawn.onclick = (event) => spot = [event.offsetX, event.offsetY]; 0")
        assert Guard(page, client).click("draw", "Here?", (230, 30))
    assert len(asked) == 2 and page.evaluate("spot") == [210, 10]
