"""An access token that is fetched with an app's credentials, and lasts a while."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from handraise.connectors.base import DeliveryError

T = TypeVar("T")

_RENEW_EARLY = 300


class AccessToken:
    def __init__(
        self, fetch: Callable[[], tuple[str, float]], is_stale: Callable[[DeliveryError], bool]
    ) -> None:
        """`fetch` gives a token and its seconds. `is_stale` knows the refusal of one that ended early."""
        self._fetch, self._is_stale = fetch, is_stale
        self._lock = threading.Lock()
        self._value, self._renew_at = "", 0.0

    def get(self, *, refused: str | None = None) -> str:
        with self._lock:
            if self._value in ("", refused) or time.monotonic() >= self._renew_at:
                self._value, seconds = self._fetch()
                self._renew_at = time.monotonic() + seconds - _RENEW_EARLY
            return self._value

    def use(self, attempt: Callable[[str], T]) -> T:
        """Tries once more with a new token, if this one is refused."""
        token = self.get()
        try:
            return attempt(token)
        except DeliveryError as error:
            if not self._is_stale(error):
                raise
        return attempt(self.get(refused=token))
