"""Browsers measure in fractions of a pixel."""

import pytest

from handraise import Client, Invalid, Option


def test_boxes_with_fractions_grow_to_whole_pixels_in_the_sdk_and_the_api(bot):
    box, whole = (10.5, 20.25, 30.75, 4), [10, 20, 32, 5]
    fields = {"kind": "choose", "highlight": [box], "options": [{"id": "a", "label": "A", "box": box}, "b"]}
    sent = bot.submit(**fields)["request"]
    assert (sent["highlight"], sent["options"][0]["box"]) == ([whole], whole)
    assert type(sent["highlight"][0][0]) is int

    as_playwright_gives_it = dict(zip(("x", "y", "width", "height"), box, strict=True))
    assert Option("a", "A", as_playwright_gives_it).box == tuple(whole)
    with Client(bot.url, "order-bot-token") as client:
        decision = client.approve("free", "Pay?", highlight=[as_playwright_gives_it])
        assert bot.read(decision.request_id)["request"]["highlight"] == [whole]
        for bad in ((0.5, 0.5, 0, 9), (1, 2, 3), (float("nan"), 0, 1, 1), (1e308, 0, 1e308, 1), {"x": 1}):
            with pytest.raises(Invalid):
                client.approve("free", "Pay?", highlight=[bad])
