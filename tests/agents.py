"""Clients and agent processes, over each transport."""

import os
import re
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path
from threading import Thread

import pytest

from handraise import Client
from handraise.agent_runtime.protocol.status_line import StatusLine
from handraise.model.commands import Act, Actor, TakeClaim

ROOT = Path(__file__).parents[1]


def grant_documented_acl(world, agent="order-bot"):
    """The very line that the docs give."""
    line = re.search(r"^ACL SETUSER .*", (ROOT / "docs/reference/redis-transport.md").read_text(), re.M)[0]
    with world.redis.client() as admin:
        admin.execute_command(*line.replace("order-bot", agent).split())
    return f"redis://{agent}:PASSWORD@127.0.0.1:{world.redis.port}"


def in_background(function, *args, **kwargs):
    """A daemon thread, so that a call which never returns fails its test and not the whole run."""
    future = Future()

    def work():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future


class Agents:
    """Makes clients and agent processes for one world and one transport, and cleans them up."""

    def __init__(self, world, transport):
        self.world, self.transport = world, transport
        self.url = world.url if transport == "http" else grant_documented_acl(world)
        self._clients, self._processes = [], []

    def client(self, kind=Client, **options):
        made = kind(self.url, "order-bot-token", redact=False, **options)
        self._clients.append(made)
        return made

    def python(self, *arguments, env=(), **options):
        settings = {"HANDRAISE_URL": self.url, "HANDRAISE_TOKEN": "order-bot-token", "PYTHONUNBUFFERED": "1"}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        process = subprocess.Popen(
            [sys.executable, *arguments], env=os.environ | settings | dict(env), **options
        )
        self._processes.append(process)
        return process

    def close(self):
        for process in self._processes:
            with process:
                process.kill()
        for client in self._clients:
            client._session.close()


@pytest.fixture(params=["http", "redis"])
def transport(request):
    return request.param


@pytest.fixture
def agents(world, transport):
    made = Agents(world.start(), transport)
    yield made
    made.close()


@pytest.fixture
def client(agents):
    return agents.client()


@pytest.fixture
def blocked(monkeypatch):
    """The ids of the requests on which a call has begun to wait."""
    ids = set()
    monkeypatch.setattr(StatusLine, "show", lambda self, view: ids.add(view.id))
    return ids


def revoke_at_claim(world, monkeypatch):
    """Mei takes each yes back at the last moment: after the agent has read it, and before its claim."""
    apply = world.commands.apply

    def late(request_id, command, **options):
        if isinstance(command, TakeClaim) and world.case(request_id).status == "approved":
            apply(request_id, Act(Actor("mei", "api", signed_in=True), "revoke", {"note": "Wrong order"}))
        return apply(request_id, command, **options)

    monkeypatch.setattr(world.commands, "apply", late)


def output(process, status=0):
    out, errors = process.communicate(timeout=90)
    assert process.returncode == status, errors
    return out
