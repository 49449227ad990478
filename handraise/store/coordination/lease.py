"""The one lock. It lapses by itself, so a killed holder keeps nobody waiting for long."""

import math
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from handraise.store.redis.connection import StoreError
from handraise.store.store import Store

SECONDS = 5
RESERVED = "queued"  # held for whoever takes it next

# Sets the lease to ARGV[2] for ARGV[3] ms if it is free, reserved or ARGV[1]'s.
# Its holder renews it only once a fifth is used, since each write costs an fsync.
# Retention needs one in order to empty a full Redis. And it cannot have more time left than its length,
# unless Redis's clock went back.
_SWAP = f"""#!lua flags=allow-oom
local holder = redis.call('GET', KEYS[1])
if redis.call('PTTL', KEYS[1]) > tonumber(ARGV[4]) then redis.call('PEXPIRE', KEYS[1], ARGV[4]) end
if holder and holder ~= ARGV[1] and holder ~= '{RESERVED}' then return 0 end
if ARGV[3] == '0' then redis.call('DEL', KEYS[1])
elseif holder ~= ARGV[2] or redis.call('PTTL', KEYS[1]) < ARGV[3] * 0.8 then
  redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
end
return 1
"""
_LEFT = """#!lua flags=allow-oom
local left = {}
for i, key in ipairs(KEYS) do
  left[i] = redis.call('PTTL', key)
  if left[i] > tonumber(ARGV[1]) then redis.call('PEXPIRE', key, ARGV[1]) end
end
return left
"""


def lease_key(name: str) -> str:
    return f"handraise:{name}"


def time_left(store: Store, keys: Sequence[str], most: float = SECONDS) -> list[float]:
    """The seconds until each key lapses. After the clock went back, that is cut to `most`."""
    left = store.redis.eval(_LEFT, len(keys), *keys, int(most * 1000)) if keys else []
    return [min(max(each / 1000, 0), most) for each in left]


class Lease:
    def __init__(self, store: Store, name: str, seconds: float = SECONDS) -> None:
        self.held = False
        self.rest = 0.0  # how long nobody should take it after this holder
        self._store, self._key, self._seconds = store, lease_key(name), seconds
        self._holder = secrets.token_hex(8)
        self._safe_until, self._has_lapsed = math.inf, False

    @property
    def may_have_lapsed(self) -> bool:
        """At any time since it was first taken, as when this process was paused."""
        return self._has_lapsed or time.monotonic() > self._safe_until

    def reserve(self) -> bool:
        return bool(self._store.redis.set(self._key, RESERVED, nx=True, px=int(self._seconds * 1000)))

    def take(self) -> bool:
        """Or renew it."""
        asked_at = time.monotonic()
        self.held = self._swap(self._holder, self._seconds)
        if self.held:
            self._has_lapsed, self._safe_until = self.may_have_lapsed, asked_at + self._seconds * 0.8
        return self.held

    def release(self) -> None:
        if self.held:
            self.held = False
            self._swap("resting", self.rest)

    @contextmanager
    def kept(self, wait: float = 0) -> Iterator[bool]:
        """Whether it was had within `wait` seconds. If so, it is renewed until the block ends."""
        until, over = time.monotonic() + wait, threading.Event()
        while not self.take() and time.monotonic() < until:
            time.sleep(0.05)

        def renew() -> None:
            while self.held and not over.wait(self._seconds / 4):
                with suppress(StoreError):
                    self.take()

        renewer = threading.Thread(target=renew, name="lease", daemon=True)
        renewer.start()
        try:
            yield self.held
        finally:
            over.set()
            renewer.join()
            self.release()

    def _swap(self, new: str, seconds: float) -> bool:
        times = int(seconds * 1000), int(self._seconds * 1000)
        return bool(self._store.redis.eval(_SWAP, 1, self._key, self._holder, new, *times))
