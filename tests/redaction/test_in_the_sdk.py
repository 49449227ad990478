"""What a client is told to keep reaches the scan."""

import pytest

from handraise import Client, HandraiseError
from tests.redaction.sheet import Sheet


def test_a_client_keeps_the_kinds_that_it_names(world):
    world.start()
    sheet = Sheet().write(20, 20, "Customer: ", "Mei Li").write(20, 70, "Call ", "13812345678")
    with Client(world.url, "order-bot-token", redact_keep=["names"]) as client:
        client.notify("refund", "Refunded", screenshot=sheet.image)
    [request] = world.call("GET", "/v1/requests").json()["items"]
    png = world.call("GET", f"/v1/requests/{request['id']}/screenshot").content
    assert sheet.untouched(png, "Mei Li") and sheet.hidden(png, "13812345678")


def test_a_mistyped_kind_is_refused_at_once():
    with pytest.raises(HandraiseError, match="did you mean 'names'"):
        Client("http://127.0.0.1:1", "token", redact_keep=["name"])
