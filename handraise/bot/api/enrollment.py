"""The machine's side of enrolment, as RFC 8628 has it, and /v1/tokens."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from handraise.bot.api.routes import route
from handraise.bot.directory.current import LOOK_EVERY
from handraise.bot.enrollment import device_flow, tokens
from handraise.bot.http.context import caller_of, context_of, json_response, read_body
from handraise.model.view import TokenPage, TokenView, moment
from handraise.model.wire import DEVICE_GRANT
from handraise.util.problem import Problem

router = APIRouter(prefix="/oauth", include_in_schema=False)

_FORM_BYTES = 2048


def _oauth(handler: Callable[[Request], Awaitable[object]]) -> Callable[[Request], Awaitable[Response]]:
    """OAuth has a form of its own for refusals, which its clients know."""

    @wraps(handler)
    async def answer(request: Request) -> Response:
        try:
            return json_response(await handler(request))
        except Problem as problem:
            return json_response({"error": problem.code, "error_description": str(problem)}, problem.status)

    return answer


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await read_body(request, _FORM_BYTES)).decode(errors="replace")))


@router.post("/device")
@_oauth
async def start_enrollment(request: Request) -> object:
    context, form = context_of(request), await _form(request)
    machine, address = (
        form.get("machine") or form.get("client_id", ""),
        request.client and request.client.host,
    )
    device_code, code = await context.for_agents(device_flow.start, context.commands, machine, address or "")
    page, user_code = f"{context.commands.setup.public_url}/enroll", device_flow.written(code)
    return {
        "device_code": device_code,
        "user_code": user_code,
        "verification_uri": page,
        "verification_uri_complete": f"{page}?code={user_code}",
        "expires_in": device_flow.CODE_SECONDS,
        "interval": device_flow.POLL_SECONDS,
    }


@router.post("/token")
@_oauth
async def collect_token(request: Request) -> object:
    context, form = context_of(request), await _form(request)
    if form.get("grant_type") != DEVICE_GRANT:
        raise Problem(400, "unsupported_grant_type", f"Send a form whose grant_type is {DEVICE_GRANT}.")
    token, made = await run_in_threadpool(device_flow.collect, context.commands, form.get("device_code", ""))
    await asyncio.sleep(3 * LOOK_EVERY)  # for the other hosts to learn of it, before its first use
    return {
        "access_token": token,
        "token_type": "Bearer",
        "expires_in": round(made.expires_at - made.created_at),
        "expires_at": moment(made.expires_at),
        "agent": made.agent,
    }


@route("GET", "/tokens", TokenPage)
async def list_tokens(request: Request) -> Response:
    """Those of enrolled agents, newest first: one's own, or everyone's for admins and auditors."""
    commands = context_of(request).commands
    return json_response(TokenPage(await run_in_threadpool(tokens.list_tokens, commands, caller_of(request))))


@route("DELETE", "/tokens/{id}", TokenView)
async def revoke_token(request: Request) -> Response:
    """End one's own, or anyone's as an admin."""
    commands, caller, name = context_of(request).commands, caller_of(request), request.path_params["id"]
    return json_response(await run_in_threadpool(tokens.revoke, commands, caller, "api", name))
