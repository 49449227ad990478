"""Test an agent against scripted answers, with no server. docs/guides/testing.md shows how."""

from collections.abc import Iterator
from contextlib import contextmanager

from handraise.agent_runtime.client.awaited import AsyncClient
from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.client.blocking import Client
from handraise.agent_runtime.protocol.session import Session
from handraise.testing.answers import (
    Line,
    answer,
    approve,
    choose,
    later,
    reject,
    send_back,
    silence,
)
from handraise.testing.script import Script, ScriptTransport

__all__ = [
    "AsyncScriptedClient",
    "Script",
    "ScriptedClient",
    "answer",
    "approve",
    "choose",
    "later",
    "reject",
    "scripted",
    "send_back",
    "silence",
]


class _Scripted(BaseClient):
    def __init__(self, *answers: Line) -> None:
        self.script = Script(*answers)
        self._session = Session("script", lambda: ScriptTransport(self.script), redact=False, quiet=True)
        self._session.is_scripted = True


class ScriptedClient(_Scripted, Client):
    """A Client whose questions get `answers`, in order."""


class AsyncScriptedClient(_Scripted, AsyncClient):
    """An AsyncClient whose questions get `answers`, in order."""


@contextmanager
def scripted(client: BaseClient, *answers: Line) -> Iterator[Script]:
    """Script a client that the code under test made, with its gates. Every answer must be used."""
    script = Script(*answers)
    session = client._session
    earlier, was_scripted = session.reconnect(lambda: ScriptTransport(script)), session.is_scripted
    session.is_scripted = True
    try:
        yield script
    finally:
        session.reconnect(earlier)
        session.is_scripted = was_scripted
    if script.unused:
        raise AssertionError(f"The agent asked less than expected: {script.unused} answers were left.")
