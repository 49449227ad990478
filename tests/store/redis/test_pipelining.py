import asyncio

import pytest
import redis

from handraise.store.blobs.files import Folder
from handraise.store.redis.pipelining import MOST_BYTES, Pipeliner, WouldBlock
from handraise.store.store import Store

pytestmark = pytest.mark.usefixtures("each_server")


@pytest.fixture
def store(world):
    return Store(world.redis.url, Folder(world.folder))


@pytest.fixture
def client(store):
    return store.redis


@pytest.fixture
def run(world):
    """Runs pieces together, each time in the same pipeliner, and gives what each returned or raised."""
    pipeliner = Pipeliner(world.redis.url)

    async def together(works):
        await asyncio.sleep(0.01)  # a running loop would have noticed a closed socket by now
        return await asyncio.gather(*map(pipeliner.run, works), return_exceptions=True)

    with asyncio.Runner() as loop:
        yield lambda *works: loop.run(together(works))
        loop.run(pipeliner.close())


def test_each_piece_gets_its_own_reply_or_error(client, run):
    client.mset({"a": "1", "b": "text"})
    first, second, third = run(lambda: client.incr("a"), lambda: client.incr("b"), lambda: 1 / 0)
    assert (first, type(second), type(third)) == (2, redis.ResponseError, ZeroDivisionError)


def test_pieces_that_want_one_key_all_commit_once(store, run):
    def add_one(transaction):
        transaction.write("SET", "count", count := int(transaction.read("count") or 0) + 1)
        return count

    assert sorted(run(*[lambda: store.transact(add_one)] * 100)) == list(range(1, 101))


def test_a_dropped_connection_is_replaced_before_the_next_piece(client, run):
    assert run(lambda: client.incr("a")) == [1]
    client.client_kill_filter(_type="normal", skipme=True)
    assert run(lambda: client.incr("a")) == [2]


def test_a_late_reply_fails_its_piece_and_never_reaches_another(client, run, monkeypatch):
    client.mset({"a": "1", "b": "2"})
    run(client.ping)
    monkeypatch.setattr("handraise.store.redis.pipelining._REPLY_SECONDS", 0.05)
    client.client_pause(400)
    (late,) = run(lambda: client.get("a"))
    monkeypatch.undo()
    assert (type(late), run(lambda: client.get("b"))) == (redis.TimeoutError, ["2"])


def test_a_large_value_sends_its_piece_to_a_thread_unless_it_has_written(store, client, run):
    client.set("large", f'"{"x" * MOST_BYTES}"')

    def load():
        return len(store.transact(lambda transaction: transaction.load("large", str)))

    before, after = run(load, lambda: client.incr("a") and load())
    assert (type(before), after) == (WouldBlock, MOST_BYTES)
