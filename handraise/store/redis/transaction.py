"""Reads and writes that commit together, if nothing that was read has changed."""

import hashlib
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypeVar

import msgspec
from redis import Redis

from handraise.store.redis.connection import texts
from handraise.store.redis.guesses import Guesses
from handraise.store.redis.pipelining import weigh
from handraise.util import exact_json

T = TypeVar("T")
Write = Sequence[Any]  # a command, its key and the rest, as text or numbers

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

local guards, ceilings, additions, writes = unpack(cmsgpack.unpack(ARGV[1]))
if tonumber(ARGV[3]) > 0 then
  local mark = redis.call('GET', ARGV[2])
  if not mark or cjson.decode(mark).count < tonumber(ARGV[3]) then return -1 end
end
for _, guard in ipairs(guards) do
  local value = redis.call('GET', guard[1])
  if (value and redis.sha1hex(value) or '') ~= guard[2] then return 0 end
end
for _, ceiling in ipairs(ceilings) do
  if redis.call('ZCARD', ceiling[1]) > ceiling[2] then return 0 end
end
for _, addition in ipairs(additions) do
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

    def __init__(self, redis: Redis, guesses: Guesses | None = None) -> None:
        self.redis = redis  # for reads that need no guard
        self.writes: list[Write] = []
        self.additions: list[list[str]] = []
        self.makes_room = False  # then even a full Redis takes it
        self._guesses = guesses
        self._ceilings: list[tuple[str, int]] = []
        self._read: dict[str, str | None] = {}
        self._own: dict[str, str | None] = {}
        self._saved: dict[str, str] = {}
        self._seen = self._round_trips = 0

    def prefetch(self, *keys: str) -> None:
        """Read several keys in one round trip."""
        if missing := [key for key in keys if key not in self._read]:
            values = map(self._guesses.get, missing) if self._guesses else texts(self.redis.mget(missing))
            self._read.update(zip(missing, values, strict=True))
            self._round_trips += 1

    def is_torn(self) -> bool:
        """Whether its reads may be of different moments. Only what ends without a commit needs to ask."""
        return self._round_trips > 1 and self.redis.mget(list(self._read)) != list(self._read.values())

    def read(self, key: str) -> str | None:
        """A string key's value. The commit happens only if it still has it."""
        if key not in self._read:
            self.prefetch(key)
        return self._own.get(key, self._read[key])

    def has_at_most(self, key: str, most: int) -> bool:
        """Of a sorted set's members. The commit after a yes happens only if that still holds."""
        if fits := self._guesses is not None or self.redis.zcard(key) <= most:
            self._ceilings.append((key, most))
        return fits

    def read_own_writes(self) -> None:
        """Comes between two pieces of work that share one commit, so that the second sees the first."""
        for command, key, *rest in self.writes[self._seen :]:
            if command == "SET":
                self._own[key] = str(rest[0])
            elif command == "DEL":
                self._own.update(dict.fromkeys([key, *rest]))
        self._seen = len(self.writes)

    def load(self, key: str, shape: type[T]) -> T | None:
        value = self.read(key)
        return None if value is None else exact_json.decode(weigh(value), shape)

    def write(self, *command: str | float) -> None:
        self.writes.append(command)

    def save(self, key: str, value: object, *options: str | float) -> None:
        text = self._saved[key] = exact_json.dumps(value)
        self.write("SET", key, text, *options)

    def add(self, key: str, amount: Decimal, most: Decimal, seconds: int) -> None:
        """The commit happens only if the sum is within `most`, so those who add do not race each other."""
        self.additions.append([key, str(amount.copy_abs()), str(most), str(seconds)])

    @property
    def changes_anything(self) -> bool:
        return bool(self.writes or self.additions)

    @property
    def known(self) -> dict[str, str | None]:
        """What it read, and what it saved over that."""
        return self._read | self._saved

    def packed(self) -> bytes:
        """The first argument of COMMIT. The others are the rollback marker's key, and its least count."""
        guards = [(key, "" if value is None else sha1_of(value)) for key, value in self._read.items()]
        writes = _merged(self.writes) if self._seen else self.writes
        return msgspec.msgpack.encode((guards, self._ceilings, self.additions, writes))


def sha1_of(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()


def _merged(writes: list[Write]) -> list[list[Any]]:
    """The same in fewer commands: Redis serves nobody else while it commits a plan's thousand items.

    A ZADD or a ZREM joins the last command on its key, if that is of the same form.
    """
    merged: list[list[Any]] = []
    last: dict[str, tuple[Write, list[Any]]] = {}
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
