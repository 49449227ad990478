"""Applications answer input in their own time and do not say when, so the desktop polls."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def until(condition: Callable[[], T], seconds: float) -> T:
    """The first true result of `condition`, or its last once the time is up."""
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.08)
    return result
