"""Word that something has changed. A hint can be missed, so whoever waits for one also reads the store."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress

from redis.asyncio.connection import AbstractConnection

from handraise.model import streams
from handraise.store.delivery import outbox
from handraise.store.redis import keys
from handraise.store.redis.connection import StoreError, connect_async
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

_PING_SECONDS = 5

# Takes a request's id, or None for "any may have changed", and perhaps what its agent would now read.
Hearer = Callable[[str | None, str | None], None]


def announce(transaction: Transaction, request_id: str, view: str | None) -> None:
    transaction.write("PUBLISH", keys.CHANGED, request_id if view is None else f"{request_id} {view}")


def relay(store: Store, name: str, news: str) -> None:
    """To the service that holds the shared wait of this name."""
    store.redis.publish(keys.CHANGED, f"{name} {news}")


def push(transaction: Transaction, agent: str, field: str, value: str) -> None:
    """Into the stream of an agent that goes straight into Redis."""
    transaction.write(
        "XADD", streams.replies(agent), "MAXLEN", "~", streams.REPLIES_LENGTH, "*", field, value
    )


async def hear_changes(store: Store, hear: Hearer) -> None:
    """Until it is cancelled."""
    client = connect_async(store.url)  # kept, since Sentinel's connections hold it only weakly
    connection = client.connection_pool.make_connection()
    while True:
        try:
            with suppress(StoreError, OSError):
                async with asyncio.timeout(2 * _PING_SECONDS):
                    await connection.connect()
                    await connection.send_command("SUBSCRIBE", keys.CHANGED)
                    await connection.read_response()
                hear(None, None)
                await _hear_until_silence(connection, hear)
        finally:
            await connection.disconnect(nowait=True)
        await asyncio.sleep(0.2)


async def _hear_until_silence(connection: AbstractConnection, hear: Hearer) -> None:
    heard = True
    while heard:
        heard = False
        # Without it, a peer that vanished without a word would look like a quiet one.
        await connection.send_command("PING")
        with suppress(TimeoutError):
            async with asyncio.timeout(_PING_SECONDS):
                while True:
                    kind, *rest = await connection.read_response(disconnect_on_error=False)
                    heard = True
                    if kind == "message":
                        request_id, _, view = rest[1].partition(" ")
                        hear(request_id, view or None)


def announce_work(store: Store, connector: str) -> None:
    store.redis.publish(outbox.WORK, connector)


def work_or_time(store: Store, seconds: float) -> Iterator[None]:
    """Yields whenever a card may be owed, and at the latest after `seconds`."""
    with store.redis.pubsub(ignore_subscribe_messages=True) as hints:
        hints.subscribe(outbox.WORK)
        while True:
            yield
            hint = hints.get_message(timeout=seconds)
            while hint is not None:
                hint = hints.get_message()
