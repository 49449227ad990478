"""Reads and writes that commit together, if nothing that was read has changed."""

import hashlib
from decimal import Decimal
from typing import TypeVar

import msgspec
from redis import Redis

from handraise.store.redis.connection import texts
from handraise.store.redis.pipelining import weigh
from handraise.util import exact_json

T = TypeVar("T")

# The shebang makes Redis refuse the whole script when it is out of memory, never half of it.
# Lua's numbers are floats, so sums are worked out on the digits.
COMMIT = """#!lua
local function aligned(...)
  local numbers, places, lowest, width = {}, {}, 0, 0
  for i, text in ipairs({...}) do
    local whole, fraction, power = string.match(text, '^(%d+)%.?(%d*)E?(.*)$')
    numbers[i], places[i] = whole .. fraction, (tonumber(power) or 0) - #fraction
    lowest = math.min(lowest, places[i])
  end
  for i = 1, #numbers do
    numbers[i] = numbers[i] .. string.rep('0', places[i] - lowest)
    width = math.max(width, #numbers[i] + 1)
  end
  for i = 1, #numbers do numbers[i] = string.rep('0', width - #numbers[i]) .. numbers[i] end
  return lowest, unpack(numbers)
end

local function sum_within(...)
  local power, left, right, most = aligned(...)
  local sum, carry = '', 0
  for i = #left, 1, -1 do
    carry = carry + string.sub(left, i, i) + string.sub(right, i, i)
    sum, carry = carry % 10 .. sum, math.floor(carry / 10)
  end
  return sum <= most and string.match(sum, '^0*(%d+)$') .. 'E' .. power
end

local guards, writes = cmsgpack.unpack(ARGV[1]), cmsgpack.unpack(ARGV[2])
for _, guard in ipairs(guards) do
  local value = redis.call('GET', guard[1])
  if (value and redis.sha1hex(value) or '') ~= guard[2] then return 0 end
end
for _, addition in ipairs(cmsgpack.unpack(ARGV[3])) do
  local key, amount, most, seconds = unpack(addition)
  local sum = sum_within(redis.call('GET', key) or '0', amount, most)
  if not sum then return 0 end
  table.insert(writes, {'SET', key, sum, 'EX', seconds})
end
for _, write in ipairs(writes) do redis.call(unpack(write)) end
return 1
"""
_MOST_WORDS = 4000  # Lua unpacks no more than 8,000
# For the commits that make room.
COMMIT_WHEN_FULL = COMMIT.replace("#!lua", "#!lua flags=allow-oom")


class Transaction:
    """Outside `store`, it is only handed to the functions here."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis  # for reads that need no guard
        self.writes: list[list[str]] = []
        self.additions: list[list[str]] = []
        self.makes_room = False  # then even a full Redis takes it
        self._read: dict[str, str | None] = {}
        self._own: dict[str, str | None] = {}
        self._seen = 0

    def prefetch(self, *keys: str) -> None:
        """Read several keys in one round trip."""
        if missing := [key for key in keys if key not in self._read]:
            self._read.update(zip(missing, texts(self.redis.mget(missing)), strict=True))

    def read(self, key: str) -> str | None:
        """A string key's value. The commit happens only if it still has it."""
        self.prefetch(key)
        return self._own.get(key, self._read[key])

    def read_own_writes(self) -> None:
        """Comes between two pieces of work that share one commit, so that the second sees the first."""
        for command, key, *rest in self.writes[self._seen :]:
            if command == "SET":
                self._own[key] = rest[0]
            elif command == "DEL":
                self._own.update(dict.fromkeys([key, *rest]))
        self._seen = len(self.writes)

    def load(self, key: str, shape: type[T]) -> T | None:
        value = self.read(key)
        return None if value is None else exact_json.decode(weigh(value), shape)

    def write(self, *command: str | float) -> None:
        self.writes.append(list(map(str, command)))

    def save(self, key: str, value: object, *options: str | float) -> None:
        self.write("SET", key, exact_json.dumps(value), *options)

    def add(self, key: str, amount: Decimal, most: Decimal, seconds: int) -> None:
        """The commit happens only if the sum is within `most`, so those who add do not race each other."""
        self.additions.append([key, str(amount.copy_abs()), str(most), str(seconds)])

    def packed(self) -> list[bytes]:
        """The arguments of COMMIT."""
        guards = [
            (key, "" if value is None else hashlib.sha1(value.encode(), usedforsecurity=False).hexdigest())
            for key, value in self._read.items()
        ]
        writes = _merged(self.writes) if self._seen else self.writes
        return [msgspec.msgpack.encode(each) for each in (guards, writes, self.additions)]


def _merged(writes: list[list[str]]) -> list[list[str]]:
    """The same in fewer commands: Redis serves nobody else while it commits a plan's thousand items.

    A ZADD or a ZREM joins the last command on its key, if that is of the same form.
    """
    merged: list[list[str]] = []
    last: dict[str, tuple[list[str], list[str]]] = {}
    for write in writes:
        command, key = write[:2]
        size = {"ZADD": 2, "ZREM": 1}.get(command, 0)
        form, (earlier_form, earlier) = write[: len(write) - size], last.get(key, (None, []))
        if form == earlier_form and size and len(earlier) < _MOST_WORDS:
            earlier += write[-size:]
        elif not (form == earlier_form and command == "PUBLISH"):
            merged.append(list(write))
            last[key] = form, merged[-1]
            for other in write[2:] if command == "DEL" else ():
                last.pop(other, None)
    return merged
