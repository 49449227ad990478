"""Tells a clock from an amount: the first may move while a person decides, and the second never."""

import re

# JavaScript reads this pattern too.
TIME = (
    r"\d{1,2}:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[ap]m\b)?|\d+ ?(?:s\b|secs?\b|seconds?\b(?! ago)|秒(?![钟前]))"
    r"|(?:\d+|an?) ?(?:s|m|h|sec|min|second|minute|hour)s? ago|just now|\d+ ?(?:秒钟?|分钟|小时)前|刚刚"
)
TIMES = re.compile(TIME, re.IGNORECASE | re.ASCII)
_MONEY = re.compile(r"[$€£¥￥₹₩] ?\d|\d ?[€元万]|\b[A-Z]{3} ?\d|\d ?[A-Z]{3}\b|\d[,.]\d\d")


def timeless(text: str) -> str:
    return TIMES.sub("\0", text)


def shape(text: str) -> str:
    """The text without its times and numbers."""
    return re.sub(r"\d+", "#", timeless(text))


def is_price(text: str) -> bool:
    return bool(_MONEY.search(timeless(text)))


def is_money(text: str) -> bool:
    """Whether it may hold an amount. Any number of three digits may be one."""
    return is_price(text) or bool(re.search(r"\d{3}", timeless(text)))


def is_tick(old: str, new: str) -> bool:
    """Whether only a time differs, or only the number of a lone counter."""
    if timeless(old) == timeless(new):
        return True
    return shape(old) == shape(new) and shape(old).count("#") == 1 and not is_money(f"{old} / {new}")
