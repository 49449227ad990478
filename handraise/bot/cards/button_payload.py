"""What a button carries: what it does, to which revision of which request."""

import re
from typing import Literal, NamedTuple

_SHAPE = re.compile(r"([a-z-]{1,24}):(\w{1,40}):(\d{1,9}):(\w{0,16})", re.ASCII)

# The buttons that answer, or lead to an answer. Any other is one of `core.verbs.VERBS`.
Control = Literal["approve", "grant", "reject", "choose", "submit", "respond", "review"]

# The argument of a form's submit button, where the card showed the whole request.
WHOLE = "whole"


class ButtonPayload(NamedTuple):
    verb: str
    target: str
    revision: int
    argument: str = ""

    def __str__(self) -> str:
        return ":".join(map(str, self))


def read_token(text: str) -> ButtonPayload | None:
    found = _SHAPE.fullmatch(text)
    return ButtonPayload(found[1], found[2], int(found[3]), found[4]) if found else None
