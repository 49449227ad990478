"""Makes an agent's values safe to show: secrets hidden, and nothing invisible."""

import re
from collections.abc import Callable
from typing import Any

from handraise.core.detectors import is_secret_name, mask_personal, mask_secrets

HIDDEN = "••••"

# Control characters, bidi overrides, zero-width and tag characters: all can hide or reorder text.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u00ad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\U000e0000-\U000e007f]"
)


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """A line break could pass off the rest of a value as another field."""
    return visible(text).replace("\n", " ⏎ ")


def without_secrets(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {mask_secrets(key): without_secrets(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item, name) for item in value]
    if name and value not in (None, "") and not isinstance(value, bool) and is_secret_name(name):
        return HIDDEN
    return mask_secrets(value) if isinstance(value, str) else value


def without_personal(value: Any) -> Any:
    return _each_text(value, mask_personal)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    # A card or ID number may come as a number. Shorter ones are left, since they could be amounts.
    if isinstance(value, int) and value >= 10**14 and change(str(value)) != str(value):
        return change(str(value))
    return change(value) if isinstance(value, str) else value


def shorten(text: str, size: int) -> str:
    """`text` in at most `size` bytes of UTF-8."""
    data = text.encode()
    return text if len(data) <= size else data[: max(size - 3, 0)].decode(errors="ignore") + "…"
