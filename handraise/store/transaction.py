"""The one write path: read, think, then write it all at once if nothing that was read has changed."""

import hashlib
import random
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from handraise.core import exact_json
from handraise.core.problem import Problem
from handraise.store.convoy import in_convoy, weigh

T = TypeVar("T")

# The shebang makes Redis refuse the whole script when it is out of memory, never half of it.
_COMMIT = """#!lua
local guards, writes = cmsgpack.unpack(ARGV[1]), cmsgpack.unpack(ARGV[2])
for _, guard in ipairs(guards) do
  local value = redis.call('GET', guard[1])
  if (value and redis.sha1hex(value) or '') ~= guard[2] then return 0 end
end
for _, write in ipairs(writes) do redis.call(unpack(write)) end
return 1
"""
_TRIES = 200
_RECENT_KEYS, _RECENT_LENGTH = 2048, 4096


class Transaction:
    def __init__(self, redis: Any, *, recent: Mapping[str, str] | None = None) -> None:
        """With `recent`, what this process last read or saved, it may guess."""
        self.redis = redis  # for reads that need no guard
        self.guessed = False
        self._saved: dict[str, str] = {}
        self._recent = recent
        self._read: dict[str, str | None] = {}
        self.writes: list[list[str]] = []

    def guess(self, key: str) -> None:
        """Take a key to be as this process last saw it, or absent, which saves a round trip."""
        if self._recent is not None and key not in self._read:
            self._read[key], self.guessed = self._recent.get(key), True

    def recalls(self, key: str) -> bool:
        return self._recent is not None and key in self._recent

    def prefetch(self, *keys: str) -> None:
        """Read several keys in one round trip."""
        if missing := [key for key in keys if key not in self._read]:
            self._read.update(zip(missing, self.redis.mget(missing), strict=True))

    def read(self, key: str) -> str | None:
        """A string key's value. The commit happens only if it still has it."""
        self.prefetch(key)
        return self._read[key]

    def load(self, key: str, shape: type[T]) -> T | None:
        value = self.read(key)
        return None if value is None else exact_json.decode(weigh(value), shape)

    def write(self, *command: str | float) -> None:
        self.writes.append(list(map(str, command)))

    def save(self, key: str, value: object) -> None:
        self._saved[key] = exact_json.dumps(value)
        self.write("SET", key, self._saved[key])

    def seen(self) -> dict[str, str | None]:
        return self._read | self._saved

    def guards(self) -> list[tuple[str, str]]:
        return [
            (key, "" if value is None else hashlib.sha1(value.encode(), usedforsecurity=False).hexdigest())
            for key, value in self._read.items()
        ]


class Store:
    def __init__(self, redis: Any, *, replicas: int = 0) -> None:
        self.redis = redis
        self.replicas = replicas
        self._recent: dict[str, str] = {}
        # Hears what a commit here publishes, sooner than a subscription does.
        self.overhear: Callable[[str, str], None] = lambda channel, message: None
        self._script = redis.register_script(_COMMIT)

    def transact(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` until its writes commit. It may run many times, so it must only read and `write`."""
        for attempt in range(_TRIES):
            transaction = Transaction(self.redis, recent=self._recent if attempt == 0 else None)
            # Only a commit can prove a guess, so any other ending is worked out again from real reads.
            try:
                result = work(transaction)
            except Problem:
                if transaction.guessed:
                    continue
                raise
            if self._commit(transaction) if transaction.writes else not transaction.guessed:
                self._committed(transaction)
                return result
            if not in_convoy():
                time.sleep(random.uniform(0, min(attempt, 20) / 1000))
        raise Problem(503, "busy", "Too many writers want the same record. Try again.")

    def _committed(self, transaction: Transaction) -> None:
        for write in transaction.writes:
            if write[0] == "PUBLISH":
                self.overhear(write[1], write[2])
        if len(self._recent) >= _RECENT_KEYS:
            self._recent = {}
        for key, value in transaction.seen().items():
            if value is not None and len(value) <= _RECENT_LENGTH:
                self._recent[key] = value
            else:
                self._recent.pop(key, None)

    def _commit(self, transaction: Transaction) -> bool:
        args = [msgspec.msgpack.encode(transaction.guards()), msgspec.msgpack.encode(transaction.writes)]
        if not self.replicas:
            return bool(self._script(args=args))
        # WAIT counts only the writes of its own connection, which a pipeline guarantees.
        pipeline = self.redis.pipeline(transaction=False)
        committed, copies = pipeline.eval(_COMMIT, 0, *args).wait(self.replicas, 3000).execute()
        if committed and copies < self.replicas:
            raise Problem(503, "unreplicated", "No Redis replica confirmed the write in time. Try again.")
        return bool(committed)
