"""For readers that make a link of any URL and offer no way to turn that off, such as mail apps."""

import re

_URL_START = re.compile(r"(?i)(?:://|\bwww\.)[^\s/]*")


def inert(text: str) -> str:
    """Breaks each URL with invisible spaces, so that the only link is ours."""
    return _URL_START.sub(lambda url: re.sub(r"([:.])", "\\1\u200b", url[0]), text)
