"""A receipt: the proof of a yes, which the system that does the work redeems once."""

import re
from datetime import datetime
from typing import Any

from msgspec import Struct

PREFIX = "hr_receipt_"
_SHAPE = re.compile(rf"{PREFIX}([0-9a-z]{{1,60}})_[0-9a-f]{{40}}")


class Presented(Struct, frozen=True, forbid_unknown_fields=True):
    """A receipt, and what its bearer wants done."""

    receipt: str
    action: str
    args: dict[str, Any] = {}


class Redeemed(Struct, frozen=True):
    """Which request's yes was used, who gave it (nobody, where a rule did), and when it was redeemed."""

    request: str
    by: list[str]
    at: datetime


def receipt_text(request_id: str, tag: bytes) -> str:
    return f"{PREFIX}{request_id.removeprefix('req_')}_{tag[:20].hex()}"


def request_named(receipt: str) -> str | None:
    """The request that it claims to be for. Only the service can tell whether that is true."""
    found = _SHAPE.fullmatch(receipt)
    return f"req_{found[1]}" if found else None
