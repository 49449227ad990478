"""For reading a directory, where one refused page would otherwise waste all those before it."""

import time
from collections.abc import Callable
from typing import TypeVar

from handraise.connectors.base import DeliveryError

T = TypeVar("T")

_MOST_WAITS = 3
_LONGEST_WAIT = 60.0


def patiently(call: Callable[[], T]) -> T:
    """Waits out a rate limit that says how long it lasts."""
    for _ in range(_MOST_WAITS):
        try:
            return call()
        except DeliveryError as error:
            if not (error.retryable and error.retry_after and error.retry_after <= _LONGEST_WAIT):
                raise
            time.sleep(error.retry_after)
    return call()
