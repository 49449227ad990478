"""/v1/waits: many of an agent's blocked calls on one connection."""

import asyncio
import logging
import secrets
from collections import OrderedDict, deque
from collections.abc import AsyncIterator
from functools import partial
from itertools import islice

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Raw, Struct
from starlette.types import Receive, Scope, Send

from handraise.bot.api import agents
from handraise.bot.api.routes import route
from handraise.bot.directory.setup import Caller
from handraise.bot.http.context import (
    REFUSALS,
    Context,
    agent_of,
    as_problem,
    bearer,
    context_of,
    json_response,
    read_body,
)
from handraise.bot.http.waiters import ANY, WAIT_PREFIX
from handraise.model.shared_wait import MEDIA_TYPE, Additions, Opening, WaitLine
from handraise.store.delivery import pubsub
from handraise.store.redis.connection import StoreError
from handraise.store.requests.cases import Stamp, read_stamps
from handraise.util import exact_json, limits
from handraise.util.problem import Problem, invalid, too_large

_BODY_BYTES = 100 * limits.WAITS_PER_CALL
_MOST_QUEUED = 20 * limits.WAITS_PER_CALL
_BATCH = 100
# A hint can be missed, so each request is looked at about as often as a long poll would read it.
_ROUND_SECONDS = 50.0
_BEAT_SECONDS = 15.0

log = logging.getLogger("handraise.api")


class _Relayed(Struct):
    agent: str
    after: dict[str, int]


@route("POST", "/waits", WaitLine, Opening, media_type=MEDIA_TYPE)
async def open_wait(request: Request) -> Response:
    """A line for each of these requests, and of those added later, once its version is another."""
    context, agent = context_of(request), await agent_of(request)
    _check(opening := exact_json.parse(await read_body(request, _BODY_BYTES), Opening))
    await context.for_agents.quick(context.commands.store.ping)
    if context.waiters.draining:
        raise Problem(503, "draining", "This process is stopping. Use another.")
    return _SharedWait(context, agent, bearer(request), opening)


@route("POST", "/waits/{name}", Additions, Additions)
async def add_to_wait(request: Request) -> Response:
    """Pass these requests on to an open wait, on whichever bot. Its `added` line says that they arrived."""
    context, agent, name = context_of(request), await agent_of(request), request.path_params["name"]
    _check(additions := exact_json.parse(await read_body(request, _BODY_BYTES), Additions))
    if not _is_wait(name):
        raise Problem(404, "not_found", "Give the name that is in the first line of the wait.")
    news = exact_json.dumps(_Relayed(agent, additions.after))
    if context.waiters.is_followed(name):
        context.waiters.wake(name, news)
    else:
        await context.for_agents.quick(partial(pubsub.relay, context.commands.store, name, news))
    return json_response(additions)


def _is_wait(name: str) -> bool:
    return name.startswith(WAIT_PREFIX) and name.isidentifier() and len(name) <= limits.NAME_LENGTH


def _check(additions: Additions) -> None:
    if len(additions.after) > limits.WAITS_PER_CALL:
        raise too_large(f"One call may name {limits.WAITS_PER_CALL:,} requests. Add the others afterwards.")
    if any(len(each) > limits.NAME_LENGTH or each == ANY or _is_wait(each) for each in additions.after):
        raise invalid("The keys of `after` must be the ids of requests.")


class _SharedWait(StreamingResponse):
    """Ends at any trouble. The agent then opens another, and names all that it still waits for."""

    def __init__(self, context: Context, agent: str, token: str, opening: Opening) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        # Without room, the agent still learns what has changed by now.
        self._once = opening.once or not context.room.admits(context.room.shared_waits)
        headers |= {"Connection": "close"} if self._once and not opening.once else {}
        super().__init__(self._lines(), headers=headers, media_type=MEDIA_TYPE)
        self._context, self._agent, self._token = context, agent, token
        self._name = WAIT_PREFIX + secrets.token_hex(16)
        self._queued = deque(opening.after.items())
        self._versions: OrderedDict[str, int] = OrderedDict()  # the longest unseen first
        self._owed = 0  # how many of those are due to be looked at
        self._changed: dict[str, None] = {}
        self._unsent = [WaitLine(wait=self._name)]
        self._woken = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        waiters = self._context.waiters
        with self._context.room.waiting(), waiters.attending(self, self._name):
            self._plan_beat()
            try:
                await super().__call__(scope, receive, send)
            finally:
                self._timer.cancel()
                for request_id in self._versions:
                    waiters.unfollow(self, request_id)
                # These hold the wait itself, so its memory would stay until a full collection.
                del self._timer, self.body_iterator

    def hear(self, name: str | None, news: str | None) -> None:
        if name is None:
            self._owed = len(self._versions)
        elif name == self._name:
            relayed = exact_json.decode(news or "", _Relayed)
            if relayed.agent == self._agent and len(self._queued) < _MOST_QUEUED:
                self._queued.extend(relayed.after.items())
                self._unsent.append(WaitLine(added=len(relayed.after)))
        elif news is None:
            self._changed[name] = None
        else:
            stamp = exact_json.decode(news, Stamp)
            if stamp.agent == self._agent and stamp.version > self._versions[name]:
                self._report(name, 200, news)
        self._woken.set()

    async def _lines(self) -> AsyncIterator[bytes]:
        context, caller = self._context, Caller("agent", self._agent)
        while (
            not context.waiters.draining
            and context.commands.setup.caller(self._token, context.commands.clock()) == caller
        ):
            if self._unsent:
                lines, self._unsent = self._unsent, []
                yield b"".join(exact_json.encode(each) + b"\n" for each in lines)
            elif self._changed:
                await self._read(self._changed.popitem()[0])
            elif self._queued or self._owed:
                try:
                    await self._look_at(self._take_queued() or self._take_owed())
                except StoreError:
                    return
            elif self._once:
                return
            else:
                self._woken.clear()
                await self._woken.wait()

    def _take_queued(self) -> list[str]:
        """Follow first, then look, so that no change falls in between."""
        taken = dict(self._queued.popleft() for _ in range(min(_BATCH, len(self._queued))))
        self._versions.update(taken)
        for request_id in taken:
            self._context.waiters.follow(self, request_id)
        return list(taken)

    def _take_owed(self) -> list[str]:
        taken = list(islice(self._versions, _BATCH))
        self._owed = max(self._owed - _BATCH, 0)
        for request_id in taken:
            self._versions.move_to_end(request_id)
        return taken

    async def _look_at(self, ids: list[str]) -> None:
        stamps = await self._context.for_agents.quick(partial(read_stamps, self._context.commands.store, ids))
        for request_id, stamp in zip(ids, stamps, strict=True):
            # Any other version, since a restore can bring back an earlier one.
            if stamp is None or (stamp.agent, stamp.version) != (self._agent, self._versions.get(request_id)):
                self._changed[request_id] = None

    async def _read(self, request_id: str) -> None:
        if request_id not in self._versions:
            return
        work = partial(agents.read, self._context.commands, self._agent, request_id)
        try:
            self._report(request_id, 200, exact_json.encode(await self._context.for_agents.quick(work)))
            return
        except REFUSALS as error:
            problem = as_problem(error)
        except Exception:  # one case that cannot be read must not hold up the others
            log.exception("A request could not be read", extra={"request": request_id})
            problem = Problem(
                503, "unavailable", "This request could not be read. The service's log says why."
            )
        self._report(request_id, problem.status, exact_json.encode(problem.document()))

    def _report(self, request_id: str, status: int, body: bytes | str) -> None:
        if self._versions.pop(request_id, None) is not None:
            self._context.waiters.unfollow(self, request_id)
            self._unsent.append(WaitLine(id=request_id, status=status, body=Raw(body)))

    def _plan_beat(self) -> None:
        count = len(self._versions) + len(self._queued)
        seconds = min(_BEAT_SECONDS, _ROUND_SECONDS * _BATCH / max(count, 1))
        self._timer = asyncio.get_running_loop().call_later(seconds, self._beat)

    def _beat(self) -> None:
        self._owed = min(self._owed + _BATCH, len(self._versions))
        self._unsent = self._unsent or [WaitLine()]
        self._woken.set()
        self._plan_beat()
