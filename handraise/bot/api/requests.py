"""/v1/requests and /v1/tasks."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import Request, Response
from msgspec import Struct, defstruct
from msgspec.structs import asdict

from handraise.bot.api import agents
from handraise.bot.api.routes import route
from handraise.bot.commands.access import list_cases, visible_case
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller
from handraise.bot.http.context import (
    agent_of,
    caller_of,
    context_of,
    json_response,
    problem_response,
    read_body,
    read_query,
)
from handraise.bot.http.speed import end_of_wait
from handraise.engine.actions.verbs import VERBS, Verb
from handraise.engine.serializers import brief_view, person_view
from handraise.model import request as wire
from handraise.model.case import Status
from handraise.model.commands import Act, Actor, Answer, Command, Decide, Report, TakeClaim
from handraise.model.task import TaskUpdate
from handraise.model.view import Page, RequestView, TaskView
from handraise.model.wire import ListQuery, Withdrawal
from handraise.util import exact_json, limits
from handraise.util.problem import Problem, invalid

_SMALL_BODY = 2 * limits.FIELD_BYTES


class _Wait(Struct):
    wait: float = 0
    seen: Status | None = None
    after: int | None = None


class _Filters(ListQuery, frozen=True, forbid_unknown_fields=False):
    limit: int = 50
    mine: bool = False
    brief: bool = False


class _Picture(Struct):
    marked: bool = False


@route("POST", "/requests", RequestView, wire.Request, creates=True)
async def submit(request: Request) -> Response:
    """Ask. A repeated key rejoins the first request and answers 200."""
    context, agent = context_of(request), await agent_of(request)
    async with context.turn(agent, request):
        body = await read_body(request, limits.BODY_BYTES)
        work = partial(agents.submit, context.commands, agent, body, request.headers.get("traceparent"))
        has_picture = b'"screenshot"' in body
        view, created = await (
            context.for_pictures(work) if has_picture else context.for_agents.quick(work, body)
        )
    return json_response(view, 201 if created else 200)


@route("POST", "/requests/{id}/decision", RequestView, Answer)
async def decide(request: Request) -> Response:
    """Answer, as the person whose token this is."""
    return await _as_person(
        request, "Decide", lambda actor, body: Decide(actor, exact_json.parse(body, Answer), saw_whole=True)
    )


def _add_verb(verb: Verb) -> None:
    fields: list[Any] = [
        (each.name, str) if each.is_required else (each.name, str | None, None) for each in verb.fields
    ]
    fields += [("answers", int | None, None)] if verb.name == "comment" else []  # an agent's alone
    shape = defstruct(verb.on_record, fields, kw_only=True) if fields else None

    def command(actor: Actor, body: bytes) -> Act:
        given = exact_json.parse(body or "{}", dict[str, str | None]) if fields else {}
        return Act(actor, verb.name, {name: value or "" for name, value in given.items()})

    async def act(request: Request) -> Response:
        if verb.name == "comment" and caller_of(request).kind == "agent":
            return await _own(request, agents.comment)
        return await _as_person(request, verb.on_record, command)

    path = f"/requests/{{id}}/{verb.path or verb.name}"
    route("POST", path, RequestView, shape, name=verb.name, help=verb.help)(act)


for _verb in VERBS.values():
    _add_verb(_verb)


async def _as_person(request: Request, name: str, read: Callable[[Actor, bytes], Command]) -> Response:
    context, caller, request_id = context_of(request), caller_of(request), request.path_params["id"]
    commands, body = context.commands, await read_body(request, _SMALL_BODY)

    def work() -> RequestView:
        if caller.person is None:
            commands.record(
                "refused",
                agent=caller.name,
                via="api",
                command=name,
                reason="agent_token",
                target=request_id[:64],
            )
            raise Problem(403, "forbidden", "An agent's token cannot decide. A person must, with their own.")
        case = commands.apply(request_id, read(Actor(caller.person, "api", signed_in=True), body))
        return person_view(case, commands.setup, commands.clock())

    return json_response(await context.for_people.quick(work, body))


@route("GET", "/requests/{id}", RequestView, query=_Wait)
async def read(request: Request) -> Response:
    """The request, once its status differs from `seen`, its version exceeds `after`, or `wait` has passed."""
    context, caller, request_id = context_of(request), caller_of(request), request.path_params["id"]
    query = read_query(request, _Wait)
    wait, after = query.wait, query.after
    if not 0 <= wait <= limits.WAIT_SECONDS:
        raise invalid(f"wait may be 0 to {limits.WAIT_SECONDS} seconds. Call again to wait longer.")
    seen = query.seen or ("pending" if after is None else None)
    pool = context.for_agents if caller.kind == "agent" else context.for_people
    look = partial(_read, context.commands, caller, request_id)
    until = end_of_wait(wait)
    # Watch first, then read, so that no change falls in between.
    with context.waiters.watch(request_id) as changed:
        view = await pool.quick(look)
        while True:
            fresh = (seen is not None and view.status != seen) or (after is not None and view.version > after)
            if fresh or not wait or context.waiters.draining:
                return json_response(view)
            if not context.room.admits(context.room.long_polls):
                return _no_room()
            with context.room.waiting(), suppress(TimeoutError):
                async with asyncio.timeout_at(until):
                    await changed.wait()
            if not changed.is_set():
                return json_response(view)
            changed.clear()
            if caller.kind == "agent" and changed.view is not None:
                view = max(view, exact_json.decode(changed.view, RequestView), key=lambda each: each.version)
            else:
                view = await pool.quick(look)


def _no_room() -> Response:
    detail = "Too many calls are waiting. Ask again soon, or share one connection through /v1/waits."
    response = problem_response(Problem(503, "too_many_waits", detail))
    response.headers["Connection"] = "close"
    return response


def _read(commands: Commands, caller: Caller, request_id: str) -> RequestView:
    if caller.kind == "agent":
        return agents.read(commands, caller.name, request_id)
    return person_view(
        visible_case(commands.store, commands.setup, caller, request_id, commands.clock()),
        commands.setup,
        commands.clock(),
    )


@route("GET", "/requests", Page, query=_Filters)
async def page(request: Request) -> Response:
    """Newest first. `mine`: waiting for this person. `unclaimed`: its agent has yet to act on it."""
    context, caller = context_of(request), caller_of(request)
    commands, filters = context.commands, asdict(read_query(request, _Filters))
    mine, view = filters.pop("mine"), brief_view if filters.pop("brief") else person_view
    if caller.kind == "agent":
        return json_response(
            await context.for_agents(agents.page, commands, caller.name, ListQuery(**filters))
        )

    def work() -> Page:
        cases, after = list_cases(
            commands.store, commands.setup, caller, commands.clock(), mine=mine, **filters
        )
        return Page([view(case, commands.setup, commands.clock()) for case in cases], after)

    return json_response(await context.for_people(work))


@route("GET", "/requests/{id}/screenshot", None, query=_Picture)
async def screenshot(request: Request) -> Response:
    """A PNG in the pixels that boxes refer to; with `marked`, as cards show it."""
    context, caller = context_of(request), caller_of(request)

    marked = read_query(request, _Picture).marked

    def work() -> bytes:
        picture = visible_case(
            context.commands.store,
            context.commands.setup,
            caller,
            request.path_params["id"],
            context.commands.clock(),
        ).screenshot
        png = (
            context.commands.store.screenshots.get(picture.marked if marked else picture.digest)
            if picture
            else None
        )
        if png is None:
            raise Problem(404, "not_found", "This request has no screenshot, or it has expired.")
        return png

    return Response(
        await context.for_pictures(work),
        headers={"Cache-Control": "private, no-store"},
        media_type="image/png",
    )


async def _own(request: Request, operation: Callable[[Commands, str, str, bytes], RequestView]) -> Response:
    context, agent = context_of(request), await agent_of(request)
    body = await read_body(request, _SMALL_BODY)
    work = partial(operation, context.commands, agent, request.path_params["id"], body)
    return json_response(await context.for_agents.quick(work, body))


@route("POST", "/requests/{id}/cancel", RequestView, Withdrawal)
async def cancel(request: Request) -> Response:
    """Withdraw."""
    return await _own(request, agents.cancel)


@route("POST", "/requests/{id}/claim", RequestView, TakeClaim)
async def claim(request: Request) -> Response:
    """Take the one right to act. Repeating a `claim_id` is safe."""
    return await _own(request, agents.claim)


@route("POST", "/requests/{id}/result", RequestView, Report)
async def result(request: Request) -> Response:
    """Report what happened."""
    return await _own(request, agents.report)


@route("POST", "/tasks", TaskView, TaskUpdate)
async def update_task(request: Request) -> Response:
    """Start a task, add a step to it, or end it."""
    context, agent = context_of(request), await agent_of(request)
    body, once = await read_body(request, _SMALL_BODY), request.headers.get("idempotency-key")
    return json_response(await context.for_agents(agents.update_task, context.commands, agent, body, once))


@route("GET", "/tasks/{id:path}", TaskView)
async def read_task(request: Request) -> Response:
    """A task, with its steps and standing instructions."""
    context, agent = context_of(request), await agent_of(request)
    return json_response(
        await context.for_agents(agents.read_task, context.commands, agent, request.path_params["id"])
    )
