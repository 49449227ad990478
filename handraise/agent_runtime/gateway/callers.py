"""Who may use a listening gateway: any agent whose token Handraise takes. Each has its own connections."""

import asyncio
import hashlib
import secrets
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from handraise.agent_runtime.errors import Refused, Unavailable
from handraise.agent_runtime.gateway.approvals import Approvals
from handraise.agent_runtime.gateway.messages import INTERNAL_ERROR, INVALID_REQUEST, Fault, Message, Sink
from handraise.agent_runtime.gateway.relay import Relay
from handraise.agent_runtime.gateway.servers import Server
from handraise.agent_runtime.protocol import exchange
from handraise.agent_runtime.protocol.session import Session, run_async
from handraise.agent_runtime.transports.base import Call

RECHECK_SECONDS = 30
IDLE_SECONDS = 3600
MOST_SESSIONS = 32
MODERN = ""  # in place of a session's id: an agent's modern requests share one connection


class Line(Relay):
    """A relay whose client comes and goes on HTTP."""

    def __init__(self, server: Server, approvals: Approvals) -> None:
        super().__init__(server.settings, approvals, server.connect())
        self.stream: Sink | None = None  # the legacy client's GET
        self.unsent: deque[Message] = deque(maxlen=100)
        self.upstream.unrelated = self._find_a_way

    @property
    def is_busy(self) -> bool:
        return bool(self.open or self.stream)

    def _find_a_way(self, message: Message) -> None:
        """On stdio a server cannot say which request a question or a log line is about."""
        sent_on = [each for each in self.open.values() if not (each.is_held or each.lost_its_reader)]
        sent_on = [
            each for each in sent_on if each.request["method"] not in ("subscriptions/listen", "initialize")
        ]
        is_about_one = "id" in message or message.get("method") == "notifications/message"
        if sent_on and (is_about_one or self.stream is None):
            sent_on[-1].send(message)
        else:
            (self.stream or self.unsent.append)(message)


class Lines:
    """One agent's connections to one server."""

    def __init__(self, server: Server, approvals: Approvals) -> None:
        self.lines: dict[str, Line] = {}
        self._server, self._approvals = server, approvals
        self._closing: set[asyncio.Task[None]] = set()

    def find(self, session_id: str) -> Line | None:
        if session_id in self.lines and self.lines[session_id].upstream.ended.is_set():
            self.end(session_id)
        return self.lines.get(session_id)

    def open(self, session_id: str | None = None) -> tuple[str, Line]:
        """Few clients end their sessions, and each may be a process, so the longest unused makes room."""
        if len(self.lines) >= MOST_SESSIONS:
            idle = [name for name, line in self.lines.items() if not line.is_busy]
            if not idle:
                raise Fault(
                    INTERNAL_ERROR,
                    f"An agent may have {MOST_SESSIONS} sessions with a server. End one.",
                    status=429,
                )
            self.end(min(idle, key=lambda name: self.lines[name].used_at))
        session_id = secrets.token_hex(16) if session_id is None else session_id
        self.lines[session_id] = Line(self._server, self._approvals)
        return session_id, self.lines[session_id]

    def end(self, session_id: str) -> None:
        if line := self.lines.pop(session_id, None):
            self._closing.add(task := asyncio.create_task(line.close()))
            task.add_done_callback(self._closing.discard)

    def end_idle(self) -> None:
        for name, line in list(self.lines.items()):
            if line.upstream.ended.is_set() or (
                not line.is_busy and time.monotonic() > line.used_at + IDLE_SECONDS
            ):
                self.end(name)

    async def close(self) -> None:
        for name in list(self.lines):
            self.end(name)
        await asyncio.gather(*self._closing)


class Caller:
    def __init__(self, session: Session) -> None:
        self.approvals = Approvals(session)
        self.by_server: dict[str, Lines] = {}
        self.checked_at = -float("inf")

    def lines_to(self, server: Server) -> Lines:
        return self.by_server.setdefault(server.settings.name, Lines(server, self.approvals))

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self.by_server.values()))
        await self.approvals.settle()
        await self.approvals.session.close_async()


class Callers:
    def __init__(self, session_for: Callable[[str], Session]) -> None:
        self.known: dict[bytes, Caller] = {}
        self._session_for = session_for

    async def admit(self, authorization: str) -> Caller:
        """A tool call is judged anew by Handraise. This guards all the rest."""
        scheme, _, token = authorization.strip().partition(" ")
        refusal = Fault(
            INVALID_REQUEST, "Send an agent's Handraise token: Authorization: Bearer TOKEN.", status=401
        )
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise refusal
        key = hashlib.sha256(token.encode()).digest()
        caller = self.known.get(key) or Caller(self._session_for(token))
        if time.monotonic() < caller.checked_at + RECHECK_SECONDS:
            return caller
        try:
            if not await _is_an_agent(caller.approvals.session):
                await self.known.pop(key, caller).close()
                raise refusal
        except Unavailable:
            if key not in self.known:
                await caller.close()
                raise Fault(
                    INTERNAL_ERROR, "Handraise does not answer, so the token cannot be checked.", status=503
                ) from None
        caller.checked_at = time.monotonic()
        if self.known.setdefault(key, caller) is not caller:  # two first requests at once
            await caller.close()
        return self.known[key]

    async def sweep(self) -> None:
        with suppress(asyncio.CancelledError):
            while True:
                await asyncio.sleep(60)
                for caller in self.known.values():
                    for lines in caller.by_server.values():
                        lines.end_idle()


async def _is_an_agent(session: Session) -> bool:
    """Only an agent may read tasks, so only an agent is told that there is no such task."""
    try:
        await run_async(exchange.send(session, Call("read_task", "gateway-token-check")))
    except Refused as refused:
        return refused.code == "not_found"
    return True
