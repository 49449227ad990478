"""What a gateway needs besides requests: /v1/denied and /v1/refusals."""

from fastapi import Request, Response

from handraise.bot.api import agents
from handraise.bot.api.routes import route
from handraise.bot.http.context import agent_of, context_of, json_response, read_body
from handraise.model.wire import ActionList, Denied, Refusal
from handraise.util import limits


@route("POST", "/denied", Denied, ActionList)
async def list_denied(request: Request) -> Response:
    """Those of the actions that the rules deny this agent, whatever their arguments."""
    context, agent = context_of(request), await agent_of(request)
    body = await read_body(request, 2 * limits.FIELD_BYTES)
    return json_response(await context.for_agents(agents.list_denied, context.commands, agent, body))


@route("POST", "/refusals", Refusal, Refusal)
async def record_refusal(request: Request) -> Response:
    """Put on record a call that was refused before it became a request."""
    context, agent = context_of(request), await agent_of(request)
    body = await read_body(request, limits.FIELD_BYTES)
    return json_response(await context.for_agents(agents.record_refusal, context.commands, agent, body))
