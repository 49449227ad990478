"""The person's end of a take-over."""

import hmac
from contextlib import suppress
from functools import partial

import msgspec
from starlette.requests import Request
from starlette.websockets import WebSocket

from handraise.bot.http.screen_socket import Over, ScreenSocket
from handraise.bot.web.visit import Visit
from handraise.engine.actions.take_over import lapse
from handraise.model import screen
from handraise.model.commands import Actor, TakeOver, Tick
from handraise.store.coordination.stops import stop_of
from handraise.store.requests.cases import read_cases
from handraise.util import limits
from handraise.util.problem import Problem

_MESSAGE = msgspec.json.Decoder(screen.FromPerson)
_REACHED = msgspec.json.encode(screen.Reached()).decode()
_KEEP_SECONDS = 10  # between two commits that say that the person is still at work


class _PersonSocket(ScreenSocket):
    """It takes nothing over itself, so a page that reconnects cannot revive what has ended."""

    end = "person"

    async def check(self, *, is_active: bool = False) -> None:
        await self.context.for_people(self._judge, is_active)

    async def from_socket(self, message: str | bytes) -> None:
        read = _MESSAGE.decode(message)
        # A mere move is too frequent to judge, and the check that runs beside this covers it.
        if isinstance(read, screen.Input) and getattr(read, "phase", "") != "move":
            await self.check(is_active=True)
        await self.pass_on(read)

    async def from_relay(self, message: str | bytes) -> None:
        if message == _REACHED:
            actor = await self.context.for_people(self._judge, False)
            await self.context.for_people(partial(self._apply, TakeOver(actor, "finish")))
        else:
            await super().from_relay(message)

    def _judge(self, is_active: bool) -> Actor:
        visit = Visit(Request({**self.socket.scope, "type": "http"}))
        visit.identify()
        # Another site's page can open this socket with the person's cookie, but cannot know the token.
        offered = visit.query.get("csrf", "")
        if visit.person is None or not hmac.compare_digest(offered.encode(), visit.csrf.encode()):
            raise Over
        case = next(iter(read_cases(self.commands.store, [self.request_id])), None)
        if case is None or case.screen is None or case.screen.holder != visit.person:
            raise Over
        stopped = stop_of(self.commands.store, case.agent) is not None
        if lapse(case, visit.setup.router, visit.now, stopped=stopped):
            self._apply(Tick())
            raise Over
        actor = Actor(visit.person, "web", signed_in=True)
        if is_active and case.screen.idle_at - visit.now < limits.TAKE_OVER_IDLE_SECONDS - _KEEP_SECONDS:
            self._apply(TakeOver(actor, "keep"))
        return actor

    def _apply(self, command: TakeOver | Tick) -> None:
        with suppress(Problem):  # It is on record, and the next check goes by what is stored.
            self.commands.apply(self.request_id, command)


async def person_socket(socket: WebSocket) -> None:
    await _PersonSocket(socket).serve()
