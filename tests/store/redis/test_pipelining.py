import asyncio

import pytest
import redis

from handraise.store.blobs.files import Folder
from handraise.store.redis.pipelining import MOST_BYTES, Pipeliner, WouldBlock
from handraise.store.store import Store
from handraise.util.problem import Problem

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
    assert (first, type(second), type(third)) == (2, redis.ResponseError, ZeroDivisionError), str(first)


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


def save(store, value):
    def work(transaction):
        before = transaction.load("key", str)
        transaction.save("key", value)
        return before

    return lambda: store.transact(work)


def test_what_this_process_committed_is_not_read_again(store, client, run):
    run(save(store, "first"))
    client.config_resetstat()
    assert run(save(store, "second")) == ["first"]
    assert "cmdstat_mget" not in client.info("commandstats")


@pytest.mark.parametrize("theirs", ["theirs", None])
def test_no_result_write_or_refusal_rests_on_a_wrong_guess(store, client, run, theirs):
    def refuse(transaction):
        raise LookupError(transaction.load("key", str))

    def after_a_change(work):
        run(save(store, "ours"))
        client.set("key", f'"{theirs}"') if theirs else client.delete("key")
        return run(work)[0]

    assert after_a_change(save(store, "new")) == theirs
    assert after_a_change(lambda: store.transact(lambda each: each.load("key", str))) == theirs
    assert after_a_change(lambda: store.transact(refuse)).args == (theirs,)


def test_pieces_that_arrive_together_cannot_overfill_a_set(store, client, run):
    def join(name):
        def work(transaction):
            if fits := transaction.has_at_most("set", 2):
                transaction.write("ZADD", "set", 0, name)
            return fits

        return lambda: store.transact(work)

    assert sum(run(*map(join, range(20)))) == client.zcard("set") == 3


def test_a_commit_survives_the_loss_of_its_script(store, client, run):
    run(save(store, "first"))
    client.script_flush()
    assert run(save(store, "second")) == ["first"]


def test_no_refusal_rests_on_reads_of_two_moments(store, client):
    """As when a plan is sent again, and its first copy commits between the look at its key and an item's."""

    def work(transaction):
        if transaction.read("plan"):
            return "rejoined"
        client.mset({"plan": 1, "item": 1})
        if transaction.read("item"):
            raise Problem(409, "key_conflict", "The item's key has been used.")

    assert store.transact(work) == "rejoined"
