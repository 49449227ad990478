import queue

import pytest
import redis

from handraise.core.problem import Problem
from handraise.store.convoy import Convoy, let_convoys_carry
from handraise.store.transaction import Store


@pytest.fixture
def client(world):
    made = world.redis.client()
    let_convoys_carry(made)
    return made


def run(client, works):
    endings = queue.SimpleQueue()
    convoy = Convoy("test", client, lambda ended: [endings.put(each) for each in ended])
    for number, work in enumerate(works):
        convoy.add(number, work)
    found = sorted(endings.get(timeout=60) for _ in works)
    convoy.close()
    return [error or result for _, result, error in found]


def test_each_piece_gets_its_own_reply_or_error(client):
    client.mset({"a": "1", "b": "text"})
    first, second, third = run(client, [lambda: client.incr("a"), lambda: client.incr("b"), lambda: 1 / 0])
    assert (first, type(second), type(third)) == (2, redis.ResponseError, ZeroDivisionError)


def test_pieces_that_want_one_key_all_commit_once_despite_a_wrong_guess(client):
    store = Store(client)

    def add_one(transaction):
        transaction.guess("count")
        transaction.write("SET", "count", count := int(transaction.read("count") or 0) + 1)
        return count

    assert sorted(run(client, [lambda: store.transact(add_one)] * 100)) == list(range(1, 101))


def test_a_guess_never_decides_a_read_or_a_refusal(client):
    client.set("key", "there")

    def read(transaction):
        transaction.guess("key")
        return transaction.read("key")

    def insist(transaction):
        if read(transaction) is None:
            raise Problem(404, "not_found", "absent")
        return "found"

    assert [Store(client).transact(work) for work in (read, insist)] == ["there", "found"]
