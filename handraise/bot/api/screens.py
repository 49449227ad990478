"""The agent's end of a take-over: its socket, and what it puts on record."""

import hmac

import msgspec
from fastapi import Request, Response
from starlette.websockets import WebSocket

from handraise.bot.api import agents
from handraise.bot.api.routes import route
from handraise.bot.http.context import agent_of, bearer, context_of, json_response, read_body
from handraise.bot.http.screen_socket import Over, ScreenSocket
from handraise.model.screen import FromAgent, ScreenReport, key_of
from handraise.model.view import RequestView
from handraise.store.requests.cases import read_cases
from handraise.util import limits

_MESSAGE = msgspec.json.Decoder(FromAgent)


@route("POST", "/requests/{id}/screen", RequestView, ScreenReport)
async def share_screen(request: Request) -> Response:
    """For a take-over: name the key of its socket, the hosts that were visited, or the picture afterwards."""
    context, agent = context_of(request), await agent_of(request)
    async with context.turn(agent, request):
        body, request_id = await read_body(request, limits.BODY_BYTES), request.path_params["id"]
        pool = context.for_pictures if b'"screenshot"' in body else context.for_agents
        return json_response(await pool(agents.share_screen, context.commands, agent, request_id, body))


class _AgentSocket(ScreenSocket):
    """It opens with a secret of its own, so an agent that talks to Redis needs no token for it."""

    end = "agent"

    async def check(self) -> None:
        cases = await self.context.for_agents(read_cases, self.commands.store, [self.request_id])
        keys = [each.screen.key for each in cases if each.is_open and each.screen]
        if not any(hmac.compare_digest(each, key_of(bearer(self.socket))) for each in keys):
            raise Over

    async def from_socket(self, message: str | bytes) -> None:
        await self.pass_on(message if isinstance(message, bytes) else _MESSAGE.decode(message))


async def agent_socket(socket: WebSocket) -> None:
    await _AgentSocket(socket).serve()
