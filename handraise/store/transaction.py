"""Reads and writes that commit together, if nothing that was read has changed."""

import hashlib
from typing import TypeVar

import msgspec
from redis import Redis

from handraise.core import exact_json
from handraise.store.connection import texts
from handraise.store.convoy import weigh

T = TypeVar("T")

# The shebang makes Redis refuse the whole script when it is out of memory, never half of it.
COMMIT = """#!lua
local guards, writes = cmsgpack.unpack(ARGV[1]), cmsgpack.unpack(ARGV[2])
for _, guard in ipairs(guards) do
  local value = redis.call('GET', guard[1])
  if (value and redis.sha1hex(value) or '') ~= guard[2] then return 0 end
end
for _, write in ipairs(writes) do redis.call(unpack(write)) end
return 1
"""
# For the commits that make room.
COMMIT_WHEN_FULL = COMMIT.replace("#!lua", "#!lua flags=allow-oom")


class Transaction:
    """Outside `store`, it is only handed to the functions here."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis  # for reads that need no guard
        self.writes: list[list[str]] = []
        self.makes_room = False  # then even a full Redis takes it
        self._read: dict[str, str | None] = {}

    def prefetch(self, *keys: str) -> None:
        """Read several keys in one round trip."""
        if missing := [key for key in keys if key not in self._read]:
            self._read.update(zip(missing, texts(self.redis.mget(missing)), strict=True))

    def read(self, key: str) -> str | None:
        """A string key's value. The commit happens only if it still has it."""
        self.prefetch(key)
        return self._read[key]

    def load(self, key: str, shape: type[T]) -> T | None:
        value = self.read(key)
        return None if value is None else exact_json.decode(weigh(value), shape)

    def write(self, *command: str | float) -> None:
        self.writes.append(list(map(str, command)))

    def save(self, key: str, value: object, *options: str | float) -> None:
        self.write("SET", key, exact_json.dumps(value), *options)

    def packed(self) -> list[bytes]:
        """The arguments of COMMIT."""
        guards = [
            (key, "" if value is None else hashlib.sha1(value.encode(), usedforsecurity=False).hexdigest())
            for key, value in self._read.items()
        ]
        return [msgspec.msgpack.encode(guards), msgspec.msgpack.encode(self.writes)]
