"""Runs the protocol's flows, blocking or awaited. The flows themselves do no I/O."""

import os
import threading
from collections.abc import Awaitable, Callable, Generator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from handraise.agent_runtime.errors import invalid
from handraise.agent_runtime.protocol.background import Background
from handraise.agent_runtime.protocol.enrolled import or_enrolled
from handraise.agent_runtime.protocol.status_line import StatusLine
from handraise.agent_runtime.transports.base import Transport
from handraise.agent_runtime.transports.routes import DEFAULT_URL as DEFAULT_URL
from handraise.privacy.categories import checked_kinds
from handraise.util.distribution import how_to_add
from handraise.util.problem import Problem

T = TypeVar("T")

_SENTINEL_SCHEMES = ("redis+sentinel", "rediss+sentinel")


class Wait(NamedTuple):
    """One thing that takes time, in both of its forms."""

    blocking: Callable[..., Any]
    awaitable: Callable[..., Awaitable[Any]]
    arguments: tuple[Any, ...]


Flow = Generator[Wait, Any, T]


def run(flow: Flow[T]) -> T:
    try:
        step = next(flow)
        while True:
            try:
                result = step.blocking(*step.arguments)
            except BaseException as error:
                step = flow.throw(error)
            else:
                step = flow.send(result)
    except StopIteration as finished:
        value: T = finished.value
        return value


async def run_async(flow: Flow[T]) -> T:
    try:
        step = next(flow)
        while True:
            try:
                result = await step.awaitable(*step.arguments)
            except BaseException as error:
                step = flow.throw(error)
            else:
                step = flow.send(result)
                del result  # a blocked call keeps nothing that it no longer needs
    except StopIteration as finished:
        value: T = finished.value
        return value


class Session:
    """One client's settings and connections."""

    def __init__(
        self,
        address: str,
        connect: Callable[[], Transport],
        *,
        patience: float = 60,
        redact: bool | None = None,
        redact_patterns: Sequence[str] = (),
        redact_keep: Sequence[str] = (),
        quiet: bool = False,
    ) -> None:
        if not patience > 0:
            raise invalid(f"patience is {patience}; it must be a positive number of seconds.")
        self.address = address  # for messages, so without a password
        self.patience = patience
        self.redact = redact
        self.redact_patterns = redact_patterns
        try:
            self.redact_keep = checked_kinds(redact_keep)
        except Problem as problem:
            raise invalid(str(problem)) from None
        self.status_line = StatusLine(quiet)
        self.in_outage = False
        self.is_scripted = False
        self._connect = connect
        self._lock = threading.Lock()
        # By process id: RQ forks, and a child can use neither its parent's sockets nor its threads.
        self._reconcilers: dict[int, Background] = {}

    @property
    def background(self) -> Background:
        process = os.getpid()
        if process not in self._reconcilers:
            with self._lock:
                if process not in self._reconcilers:
                    self._reconcilers[process] = Background(self._connect())
        return self._reconcilers[process]

    @property
    def transport(self) -> Transport:
        return self.background.transport

    def reconnect(self, connect: Callable[[], Transport]) -> Callable[[], Transport]:
        """Connect another way from now on, and return the way it was."""
        self.close()
        earlier, self._connect = self._connect, connect
        return earlier

    def close(self) -> None:
        if background := self._reconcilers.pop(os.getpid(), None):
            background.close()
            background.transport.close()

    async def close_async(self) -> None:
        import asyncio

        if background := self._reconcilers.get(os.getpid()):
            await background.transport.close_async()
            await asyncio.to_thread(self.close)


def locate(url: str | None, token: str | None, agent: str | None) -> tuple[str, Callable[[], Transport]]:
    """The service's address as it may be printed, and how to connect to it."""
    url, token = or_enrolled(
        url or os.environ.get("HANDRAISE_URL"), token or os.environ.get("HANDRAISE_TOKEN")
    )
    url = (url or DEFAULT_URL).strip()
    try:
        parts = urlsplit(url)
        if parts.scheme in _SENTINEL_SCHEMES:
            usable = bool(parts.netloc)  # a list of hosts, which the transport checks
        else:
            usable = bool(parts.path if parts.scheme == "unix" else parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.scheme not in ("http", "https", "redis", "rediss", "unix", *_SENTINEL_SCHEMES):
        raise invalid(
            f"HANDRAISE_URL (or url=) must look like {DEFAULT_URL} or redis://AGENT:PASSWORD@HOST:6379."
        )
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    if parts.scheme in ("http", "https"):
        return address, partial(_over_http, address, (token or "").strip())
    agent = agent or unquote(parts.username or "")
    if not agent:
        raise invalid("Name the agent: as the user in redis://AGENT:PASSWORD@HOST:6379, or with agent=.")
    return address, partial(_over_redis, url, agent)


def _over_http(url: str, token: str) -> Transport:
    from handraise.agent_runtime.transports.http import HttpTransport

    # Not checked earlier, so that a module with a client and its gates can be imported anywhere.
    if not (token and token.isascii() and token.isprintable()):
        raise invalid("Set HANDRAISE_TOKEN (or token=) to this agent's token, or run `handraise enroll`.")
    return HttpTransport(url, token)


def _over_redis(url: str, agent: str) -> Transport:
    if not (find_spec("redis") and find_spec("cryptography")):
        raise invalid(f"A Redis URL needs the redis extra. {how_to_add('redis')}")
    from handraise.agent_runtime.transports.redis import RedisTransport

    return RedisTransport(url, agent)
