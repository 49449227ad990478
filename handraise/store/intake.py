"""The streams of agents that go straight into Redis. docs/reference/redis-transport.md has the format."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

from handraise.model import streams
from handraise.store.redis.connection import connect
from handraise.store.store import Store

# An entry with the largest possible id jams a stream for good. Deleting the empty stream forgets that id.
_REPAIR = """
local length = redis.call('XLEN', KEYS[1])
if length == 0 and redis.call('EXISTS', KEYS[1]) == 1 then redis.call('DEL', KEYS[1]) end
if length > tonumber(ARGV[1]) then return redis.call('XTRIM', KEYS[1], 'MAXLEN', ARGV[1]) end
return 0
"""


class Queued(NamedTuple):
    id: bytes
    call: bytes
    body: bytes
    age: float  # by Redis's own clock, so that no other matters


class Streams:
    def __init__(self, store: Store) -> None:
        self._redis = connect(store.url, text=False)

    def wait_for_calls(self, agents: Sequence[str], seconds: float) -> list[str]:
        """Those of the agents that have any."""
        found = self._redis.xread({streams.intake(each): 0 for each in agents}, 1, int(seconds * 1000))
        return [
            name.decode().removeprefix(streams.INTAKE_PREFIX)
            for name, _ in cast(list[tuple[bytes, object]], found)
        ]

    def oldest(self, agent: str, most: int) -> list[Queued]:
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.time()
        pipeline.xrange(streams.intake(agent), count=most)
        (seconds, microseconds), entries = pipeline.execute()
        now = seconds + microseconds / 1e6
        return [
            Queued(
                id,
                fields.get(b"call", b""),
                fields.get(b"body", b""),
                now - int(id.partition(b"-")[0]) / 1000,
            )
            for id, fields in entries
        ]

    def answer(
        self, agent: str, served: Sequence[bytes], replies: Sequence[Mapping[str, str | bytes | int]]
    ) -> None:
        """The entries go in the same write as their replies come."""
        pipeline = self._redis.pipeline()
        for reply in replies:
            pipeline.xadd(streams.replies(agent), dict(reply.items()), maxlen=streams.REPLIES_LENGTH)
        for entry_id in served:
            pipeline.xdel(streams.intake(agent), entry_id)
        pipeline.execute()

    def repair(self, agents: Sequence[str], most_queued: int) -> dict[str, int]:
        """By agent, how many calls of a flood were dropped."""
        pipeline = self._redis.pipeline(transaction=False)
        for agent in agents:
            pipeline.eval(_REPAIR, 1, streams.intake(agent), most_queued)
        return {agent: count for agent, count in zip(agents, pipeline.execute(), strict=True) if count}

    def close(self) -> None:
        self._redis.close()
