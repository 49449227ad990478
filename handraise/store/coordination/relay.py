"""Carries a take-over between processes. Redis writes no published message to its log or its snapshots."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from redis.asyncio.client import PubSub

from handraise.store.redis.connection import connect_async
from handraise.store.store import Store

End = Literal["agent", "person"]

_PING_SECONDS = 5


class Relay:
    def __init__(self, store: Store) -> None:
        self._redis = connect_async(store.url, text=False)

    async def send(self, request_id: str, to: End, message: bytes) -> None:
        await self._redis.publish(_channel(request_id, to), message)

    @asynccontextmanager
    async def listen(self, request_id: str, end: End) -> AsyncIterator[AsyncIterator[bytes]]:
        """Inside, nothing is missed without an error."""
        async with self._redis.pubsub() as channel:
            await channel.subscribe(_channel(request_id, end))
            if await channel.get_message(timeout=_PING_SECONDS) is None:
                raise TimeoutError("Redis did not confirm a subscription")
            yield _messages(channel)

    async def close(self) -> None:
        await self._redis.aclose()


async def _messages(channel: PubSub) -> AsyncIterator[bytes]:
    while True:
        if (found := await channel.get_message(timeout=_PING_SECONDS)) is None:
            # Without it, a Redis that vanished without a word would look like a still screen.
            await channel.ping()
            if (found := await channel.get_message(timeout=_PING_SECONDS)) is None:
                raise TimeoutError("Redis has gone silent")
        if found["type"] == "message":
            yield found["data"]


def _channel(request_id: str, end: End) -> str:
    return f"handraise:screen:{request_id}:{end}"
