import asyncio
import signal
import threading
import time

import httpx
import psutil
import pytest

from handraise import AsyncClient, Client, Refused, Request
from handraise.agent_runtime.transports import shared_wait
from handraise.agent_runtime.transports.base import await_reply, promise
from handraise.bot.api import waits
from handraise.bot.http.waiters import Waiters
from tests.agents import in_background
from tests.fakes.waiting import eventually
from tests.world import BASE


@pytest.fixture
def transport():
    return "http"


def follows(world, requests):
    waiters = world._server._context.waiters
    return eventually(lambda: all(waiters.is_followed(each["id"]) for each in requests))


def waiting_connections(world):
    return world._server._context.room._waiting


def blocked_on(world, client, **fields):
    request = world.submit(**fields)
    call = in_background(client.ticket(request["id"]).wait)
    follows(world, [request])
    return request, call


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_many_calls_wait_on_one_connection_through_a_restart(world, agents, kind, monkeypatch):
    monkeypatch.setattr(shared_wait.limits, "WAITS_PER_CALL", 25)
    client, titles = agents.client(kind), [f"Refund\u2028{n}?" for n in range(80)]

    async def ask_all():
        return await asyncio.gather(*(client.approve("refund", title) for title in titles))

    if kind is Client:
        calls = [in_background(client.approve, "refund", title) for title in titles]
        done = in_background(lambda: [each.result() for each in calls])
    else:
        done = in_background(asyncio.run, ask_all())
    requests = world.open_requests(80)
    follows(world, requests)
    assert waiting_connections(world) == 1
    assert sum(each.raddr[1:] == (world.port,) for each in psutil.Process().net_connections()) < 40
    for request in requests[:20]:
        world.decide(request, feedback=request["request"]["title"])
    world.stop()
    world.start()
    for request in requests[20:]:
        world.decide(request, feedback=request["request"]["title"])
    assert [each.feedback for each in done.result(30)] == titles


def test_a_change_that_closes_nothing_reaches_each_call_on_that_request(world, client):
    world.configure(rules=[{"name": "r", "steps": [{"to": ["mei"], "wait": "1m"}, {"to": ["lena"]}]}])
    ticket = client.submit(Request("refund", "Refund?"))
    tickets = [ticket, client.ticket(ticket.id)]
    calls = [in_background(each.wait) for each in tickets]
    follows(world, [{"id": ticket.id}])
    world.advance(minutes=2)
    eventually(lambda: all("lena" in each.waiting_for for each in tickets))
    world.decide(ticket, "lena")
    assert all(each.result(10) for each in calls)


def test_a_change_of_the_config_alone_is_noticed(world, client, monkeypatch):
    monkeypatch.setattr(client._session.transport, "_until_reading", lambda seconds: 0.1)
    ticket = client.submit(Request("refund", "Refund?"))
    call = in_background(ticket.wait)
    world.configure(roles=BASE["roles"] | {"finance": ["mei"]})
    eventually(lambda: ticket.waiting_for == ["mei"])
    world.decide(ticket)
    assert call.result(10)


def test_an_addition_reaches_the_wait_through_another_bot(world, client, monkeypatch):
    blocked_on(world, client)
    connection, later = client._session.transport._waits._connection, world.submit()
    monkeypatch.setattr(Waiters, "is_followed", lambda self, name: False)
    call = in_background(client.ticket(later["id"]).wait)
    world.decide(later)
    assert call.result(10) and not connection.has_ended


def test_an_addition_that_is_lost_on_its_way_is_made_again(world, client, monkeypatch):
    blocked_on(world, client)
    monkeypatch.setattr(shared_wait, "_ARRIVAL_SECONDS", 0.1)
    monkeypatch.setattr(Waiters, "is_followed", lambda self, name: False)
    monkeypatch.setattr(waits.pubsub, "relay", lambda *_: None)
    later = world.submit()
    call = in_background(client.ticket(later["id"]).wait)
    eventually(lambda: later["id"] in world._server._context.waiters._following)
    world.decide(later)
    assert call.result(10)


def test_a_token_that_is_taken_away_ends_every_call(world, client, monkeypatch):
    monkeypatch.setattr(waits, "_BEAT_SECONDS", 0.05)
    calls = [blocked_on(world, client)[1] for _ in range(3)]
    world.configure(agents=BASE["agents"] | {"order-bot": {"token": "another-token"}})
    for call in calls:
        with pytest.raises(Refused, match="token"):
            call.result(10)


def test_a_service_without_room_is_asked_again_and_again(world, client):
    world._server._context.room.shared_waits = 0
    ticket = client.submit(Request("refund", "Refund?"))
    call = in_background(ticket.wait)
    eventually(lambda: client._session.transport._waits._connection.has_ended)
    world.decide(ticket)
    assert call.result(10)


@pytest.mark.parametrize("obstacle", ["an earlier service", "a proxy that buffers"])
def test_where_waits_cannot_be_shared_each_is_a_long_poll(world, client, monkeypatch, obstacle):
    monkeypatch.setattr(shared_wait, "_ANSWER_SECONDS", 0.5)
    transport, over = client._session.transport, threading.Event()

    def open_wait(body):
        if obstacle == "a proxy that buffers":
            over.wait()
            raise httpx.ReadTimeout("")
        return world.call("POST", "/v1/no-such/route")

    monkeypatch.setattr(transport, "open_wait", open_wait)
    request, call = blocked_on(world, client)
    world.decide(request)
    assert call.result(10)
    over.set()


def test_closing_or_idling_frees_the_connection_and_its_threads(world, agents, monkeypatch):
    monkeypatch.setattr(shared_wait, "_IDLE_SECONDS", 0.2)
    before, idle = set(threading.enumerate()), agents.client()
    request, call = blocked_on(world, idle)
    world.decide(request)
    assert call.result(10)
    monkeypatch.setattr(shared_wait, "_IDLE_SECONDS", 100)
    closed = agents.client()
    with pytest.raises(TimeoutError):
        closed.submit(Request("refund", "Refund?")).wait(0.3)
    closed.close()
    eventually(lambda: not waiting_connections(world), 10)
    eventually(lambda: "handraise-waits" not in {each.name for each in set(threading.enumerate()) - before})


def test_a_signal_that_reaches_another_thread_still_ends_the_wait():
    def end(*_):
        raise InterruptedError

    def signal_this_thread():
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR2)

    before, started = signal.signal(signal.SIGUSR2, end), time.monotonic()
    try:
        with pytest.raises(InterruptedError):
            threading.Timer(0.1, signal_this_thread).start()
            await_reply(promise(), 60)
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert time.monotonic() < started + 50
