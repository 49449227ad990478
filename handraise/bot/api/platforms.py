"""Callbacks from the platforms, and the probes."""

import asyncio

from fastapi import APIRouter, Request, Response

from handraise.bot.chat.inbound import ChatFront
from handraise.bot.commands.handler import Commands
from handraise.bot.http.context import context_of, json_response, read_body
from handraise.connectors.base import HttpReply, Receives
from handraise.store.coordination.rate_limit import within_limit
from handraise.util.problem import Problem

router = APIRouter()

_READY_SECONDS = 2
_CALLBACK_BYTES = 1024 * 1024
# Anyone can post here, so a flood of forgeries must not fill the record.
_REFUSALS_RECORDED_PER_MINUTE = 60


@router.post("/{connector}/events")
async def events(request: Request, connector: str) -> Response:
    """A click or message from a platform in HTTP mode, verified by its connector."""
    context = context_of(request)
    receiver = context.commands.setup.connectors.get(connector)
    if not isinstance(receiver, Receives):
        raise Problem(404, "not_found", "No connector of this name takes callbacks over HTTP.")
    body = await read_body(request, _CALLBACK_BYTES)

    def work() -> HttpReply:
        try:
            return receiver.receive(dict(request.headers), body, ChatFront(context.commands, connector))
        except Problem as problem:
            _record_refusal(context.commands, connector, problem)
            raise

    reply = await context.for_people(work)
    return Response(reply.body, reply.status, media_type=reply.content_type)


def _record_refusal(commands: Commands, connector: str, problem: Problem) -> None:
    if within_limit(
        commands.store, f"refusals:{connector}:", _REFUSALS_RECORDED_PER_MINUTE, 60, commands.clock()
    ):
        commands.record("refused", via=connector, command="Callback", reason=problem.code)


@router.get("/healthz")
async def alive() -> Response:
    """The process runs."""
    return json_response({"status": "ok"})


@router.get("/readyz")
async def ready(request: Request) -> Response:
    """It reaches Redis, and is not stopping."""
    context = context_of(request)
    if context.waiters.draining:
        raise Problem(503, "draining", "This process is stopping. Use another.")
    try:
        async with asyncio.timeout(_READY_SECONDS):
            await context.for_people(context.commands.store.ping)
    except TimeoutError:
        raise Problem(503, "unavailable", f"Redis did not answer within {_READY_SECONDS} s.") from None
    return json_response({"status": "ok"})
