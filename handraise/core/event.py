"""One line of the record."""

from typing import Any

from msgspec import Struct


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    type: str
    at: float
    request: str | None = None
    agent: str | None = None
    by: str | None = None  # the person, where there is one
    via: str | None = None
    revision: int | None = None
    args_digest: str | None = None
    screenshot_digest: str | None = None
    config_digest: str | None = None
    detail: dict[str, Any] = {}
