"""One worker at a time per destination. A killed worker's lease lapses within seconds."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis import RedisError

SECONDS = 5
QUEUED = "queued"

# Sets the lease to ARGV[2] for ARGV[3] ms if it is free or is ARGV[1].
_SWAP = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
if ARGV[3] == '0' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end
return 1
"""


def lease_key(destination: str) -> str:
    return f"handraise:lease:{destination}"


class Lease:
    def __init__(self) -> None:
        self.held = False
        self.rest = 0.0  # how long nobody should start on this destination afterwards


@contextmanager
def leased(redis: Any, destination: str) -> Iterator[Lease]:
    key, holder, lease, over = lease_key(destination), secrets.token_hex(8), Lease(), threading.Event()

    def swap(old: str, new: str, seconds: float) -> bool:
        return bool(redis.eval(_SWAP, 1, key, old, new, int(seconds * 1000)))

    def renew() -> None:
        while not over.wait(SECONDS / 4):
            with suppress(RedisError):
                lease.held = lease.held and swap(holder, holder, SECONDS)

    lease.held = swap(QUEUED, holder, SECONDS)
    if not lease.held:
        yield lease
        return
    renewer = threading.Thread(target=renew, name="lease", daemon=True)
    renewer.start()
    try:
        yield lease
    finally:
        over.set()
        renewer.join()
        swap(holder, "resting", lease.rest)
