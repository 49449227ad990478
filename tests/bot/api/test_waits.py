"""/v1/waits, and the limit on connections."""

import asyncio
import json
import resource
from contextlib import contextmanager

import httpx
import psutil
import pytest

from benchmarks.speed.wire import Connection
from handraise import Client
from handraise.bot.api import waits
from handraise.store.redis import keys
from handraise.util import limits
from tests.agents import in_background
from tests.fakes.waiting import eventually
from tests.world import BASE


@contextmanager
def waiting(world, *requests, agent="order-bot"):
    """Gives the wait's name, and its further lines without the empty ones."""
    body = {"after": {each["id"]: each["version"] for each in requests}}
    headers = {"Authorization": f"Bearer {agent}-token"}
    with httpx.stream("POST", f"{world.url}/v1/waits", json=body, headers=headers, timeout=20) as answer:
        lines = filter(None, map(json.loads, answer.iter_lines()))
        yield next(lines)["wait"], lines


def add(world, name, request, agent="order-bot"):
    return world.call("POST", f"/v1/waits/{name}", agent, {"after": {request["id"]: request["version"]}})


def test_one_answer_tells_of_each_change_once(world):
    steps = [{"to": ["finance"], "wait": "1h"}, {"to": ["lena"]}]
    world.start(rules=[{"name": "r", "steps": steps}])
    early, first, second = (world.submit(checkpoint={"n": n}) for n in range(3))
    world.decide(early)
    with waiting(world, early, first) as (name, lines):
        assert next(lines) == {"id": early["id"], "status": 200, "body": world.read(early)}
        add(world, name, second).raise_for_status()
        assert next(lines) == {"added": 1}
        world.call("POST", f"/v1/requests/{first['id']}/escalate", "mei").raise_for_status()
        told = next(lines)["body"]
        assert (told["id"], told["status"]) == (first["id"], "pending") and "lena" in told["waiting_for"]
        world.decide(first, "lena")
        world.decide(second)
        told = next(lines)["body"]
        assert (told["id"], told["status"], told["checkpoint"]) == (second["id"], "approved", {"n": 2})


def test_another_agent_learns_nothing_and_adds_nothing(world):
    mine, theirs = world.start().submit(), world.submit("other-bot")
    with waiting(world, theirs) as (name, lines):
        assert next(lines)["status"] == 404
        add(world, name, mine, "other-bot")
        world.decide(mine), world.decide(theirs)
        add(world, name, theirs)
        assert [next(lines), next(lines)["body"]["code"]] == [{"added": 1}, "not_found"]


def test_a_change_without_a_hint_is_found_also_if_it_goes_back(world, monkeypatch):
    monkeypatch.setattr(waits, "_BEAT_SECONDS", 0.05)
    monkeypatch.setattr(waits, "_BATCH", 2)
    *others, request = (world.start().submit(), *(world.submit() for _ in range(4)))
    redis, key = world.redis.client(), keys.case(request["id"])
    before = redis.get(key)
    decided = world.decide(request).json()
    with waiting(world, *others, decided, {"id": "req_none", "version": 1}) as (_, lines):
        assert next(lines)["status"] == 404  # so all have had their first look
        redis.set(key, before)
        assert next(lines)["body"]["status"] == "pending"


def test_a_token_that_was_taken_away_hears_no_more(world):
    request = world.start().submit()
    with waiting(world, request) as (_, lines):
        world.configure(agents=BASE["agents"] | {"order-bot": {"token": "another-token"}})
        world.decide(request)
        assert list(lines) == []


def test_a_wait_that_hangs_up_leaves_nothing(world):
    request = world.start().submit()
    context = world._server._context
    with waiting(world, request):
        eventually(lambda: context.waiters.is_followed(request["id"]))
    eventually(lambda: not (context.waiters._following or context.waiters._alone or context.room._waiting))


@pytest.mark.parametrize(
    ("after", "status"),
    [
        ({"*": 1}, 422),
        ({"wait_1": 1}, 422),
        (dict.fromkeys(map(str, range(limits.WAITS_PER_CALL + 1)), 1), 413),
    ],
)
def test_what_is_no_list_of_requests_is_refused(world, after, status):
    assert world.start().call("POST", "/v1/waits", body={"after": after}).status_code == status


def test_past_the_limit_on_files_long_polls_are_refused_and_nobody_is_dropped(world):
    world.write()
    serve = world.serve(
        "--only", "api", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    )
    request, other = world.submit(), world.submit()

    def connect():
        return Connection(world.port, "Authorization: Bearer order-bot-token")

    async def long_poll():
        connection = connect()
        status, body = await connection.call("GET", f"/v1/requests/{request['id']}?wait=55")
        connection.close()
        return status, body and body.get("code", body["status"]), connection.headers.get("retry-after")

    def others_get_through():
        with Client(world.url, "order-bot-token") as client:
            call = in_background(client.ticket(other["id"]).wait)
            assert world.is_ready() and world.decide(other).status_code == 200 and call.result(20)

    async def crowd():
        polls = [asyncio.create_task(long_poll()) for _ in range(200)]
        await asyncio.to_thread(eventually, lambda: sum(each.done() for each in polls) == 200 - 72)
        idle = [connect() for _ in range(60)]  # each keeps its connection, if it is let
        assert {status for status, _ in await asyncio.gather(*(c.call("GET", "/healthz") for c in idle))} == {
            200
        }
        await asyncio.to_thread(others_get_through)
        # One that would be refused still learns of a decision.
        assert world.read(other, wait=55)["status"] == "approved"
        assert psutil.Process(serve.pid).children()[0].num_fds() < 128
        world.decide(request)
        for each in idle:
            each.close()
        return await asyncio.gather(*polls)

    assert set(asyncio.run(crowd())) == {(200, "approved", None), (503, "too_many_waits", "1")}
