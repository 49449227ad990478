"""Street addresses in the text of a card."""

import pytest

from handraise.privacy.detectors import mask_personal
from handraise.privacy.masking import without_personal


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Ship to 12 Elm Street, Springfield today", "Ship to •• ••• ••••••, Springfield today"),
        (
            "795 Folsom Ave, Suite 600, San Francisco, CA 94107",
            "••• •••••• •••, ••••• •••, San Francisco, CA 94107",
        ),
        ("Flat 3, 221B Baker St, London NW1 6XE", "•••• •, •••• ••••• ••, London NW1 6XE"),
        ("at 350 5th Ave NW. Refund 1,200", "at ••• ••• ••• ••. Refund 1,200"),
        ("6385 Keller Spurs, Taylorside, SD 58349", "•••• •••••• •••••, Taylorside, SD 58349"),
        ("PO Box 123", "•• ••• •••"),
        ("请寄到北京市朝阳区建国路88号3单元502室，退款1200元", "请寄到北京市朝阳区•••••••••••••，退款1200元"),
        ("收货地址：阳光小区３栋２０１室", "收货地址：••••••••••"),
        ("送到中山路5号 1200元", "送到••••• 1200元"),
    ],
)
def test_the_street_is_masked_and_the_town_and_amount_stay(text, shown):
    assert mask_personal(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Refund 1200 Euro Now",
        "Order 2 External Hard Drive units",
        "rm -rf 12 old street files",
        "Pay $500 Main Street Bakery",
        "切换到线路3号，走渠道2号",
        "市场区域的物流线路已调整",
        "地铁中山路2号线",
    ],
)
def test_what_only_looks_like_an_address_stays(text):
    assert mask_personal(text) == text


def test_an_arguments_name_gives_away_an_address_of_any_form():
    street = "Hauptstraße 5, Berlin"
    plain = {"note": street, "ip_address": "10.0.0.1 eth0", "address": "0x5290840009", "addr": "a 1; rm -r b"}
    assert without_personal(plain) == plain
    assert without_personal({"shippingAddress": [street]}) == {"shippingAddress": ["••••••••••• •, Berlin"]}
