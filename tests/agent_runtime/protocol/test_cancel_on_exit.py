"""A request that nothing can act on any more is withdrawn."""

import signal

import pytest

from handraise.agent_runtime.protocol import flows
from tests.fakes.waiting import eventually

START = """
import asyncio, signal, sys, threading
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
from handraise import AsyncClient, Client
ask = lambda client, **fields: client.approve("refund", "Refund?", **fields)
"""
IN_A_THREAD = "threading.Thread(target=ask, args=[Client()], daemon=True).start(); sys.stdin.readline()"


def is_withdrawn(world, request):
    return world.read(request)["status"] == "cancelled"


@pytest.mark.parametrize(
    ("program", "ending", "status"),
    [
        ("ask(Client())", signal.SIGHUP, -signal.SIGHUP),
        ("asyncio.run(ask(AsyncClient()))", signal.SIGTERM, -signal.SIGTERM),
        (IN_A_THREAD, signal.SIGTERM, -signal.SIGTERM),
        (IN_A_THREAD, None, 0),
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(7)); ask(Client())", signal.SIGTERM, 7),
    ],
    ids=["hang-up", "async", "thread", "exit", "own handler"],
)
def test_a_process_that_ends_withdraws_and_ends_as_it_would_have(world, agents, program, ending, status):
    process = agents.python("-c", START + program, stdin=-1)
    [request] = world.open_requests()
    if ending:
        process.send_signal(ending)
        process.wait(60)
    process.communicate("\n", timeout=60)
    assert process.returncode == status
    eventually(lambda: is_withdrawn(world, request))


@pytest.mark.parametrize("transport", ["http"])
@pytest.mark.parametrize(("options", "left"), [([], "cancelled"), (["--key", "deploy-1"], "pending")])
def test_sigterm_to_ask_withdraws_unless_a_key_can_rejoin(world, agents, options, left):
    process = agents.python("-m", "handraise", "ask", "deploy", "Deploy?", *options)
    [request] = world.open_requests()
    process.terminate()
    assert process.wait(60) == -signal.SIGTERM
    assert world.read(request)["status"] == left


class JobTimedOut(Exception):
    """As RQ and Celery raise from a signal handler."""


@pytest.mark.parametrize("place", ["block", "__init__"], ids=["waiting", "before the id is known"])
def test_any_exception_that_ends_the_wait_withdraws(world, client, monkeypatch, place):
    def interrupt(*_):
        raise JobTimedOut

    monkeypatch.setattr(flows.Handle, place, interrupt)
    with pytest.raises(JobTimedOut):
        client.approve("refund", "Refund?")
    [request] = world.call("GET", "/v1/requests").json()["items"]
    eventually(lambda: is_withdrawn(world, request))
