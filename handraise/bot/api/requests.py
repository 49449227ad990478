"""/v1/requests and /v1/tasks."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, Request, Response
from msgspec.structs import asdict

from handraise.bot.api import agents
from handraise.bot.api.schema import describe
from handraise.bot.desk.access import STATUS_FILTERS, list_cases, visible_case
from handraise.bot.desk.desk import Desk
from handraise.bot.directory.setup import Caller
from handraise.bot.http.context import agent_of, caller_of, context_of, json_response, read_body
from handraise.bot.http.speed import end_of_wait
from handraise.core import exact_json, limits
from handraise.core import request as wire
from handraise.core.commands import Act, Actor, Answer, Command, Decide, Report, TakeClaim
from handraise.core.envelope import ListQuery, Withdrawal
from handraise.core.problem import Problem, invalid
from handraise.core.task import TaskUpdate
from handraise.core.verbs import VERBS, Verb
from handraise.core.view import Page, RequestView, TaskView
from handraise.core.viewing import person_view

router = APIRouter(prefix="/v1")

_SMALL_BODY = 2 * limits.FIELD_BYTES


@router.post("/requests", openapi_extra=describe(RequestView, wire.Request, creates=True))
async def submit(request: Request) -> Response:
    """Ask. A repeated key rejoins the first request and answers 200."""
    context, agent = context_of(request), await agent_of(request)
    async with context.turn(agent, request):
        body = await read_body(request, limits.BODY_BYTES)
        work = partial(agents.submit, context.desk, agent, body)
        has_picture = b'"screenshot"' in body
        view, created = await (
            context.for_pictures(work) if has_picture else context.for_agents.quick(work, body)
        )
    return json_response(view, 201 if created else 200)


@router.post("/requests/{id}/decision", openapi_extra=describe(RequestView, Answer))
async def decide(request: Request) -> Response:
    """Answer, as the person whose token this is."""
    return await _as_person(
        request, "Decide", lambda actor, body: Decide(actor, exact_json.parse(body, Answer), saw_whole=True)
    )


def _add_verb(verb: Verb) -> None:
    async def act(request: Request) -> Response:
        return await _as_person(request, verb.on_record, lambda actor, body: Act(actor, verb.name))

    route = router.post(
        f"/requests/{{id}}/{verb.name}",
        name=verb.name,
        description=verb.help,
        openapi_extra=describe(RequestView),
    )
    route(act)


for _verb in VERBS.values():
    _add_verb(_verb)


async def _as_person(request: Request, name: str, read: Callable[[Actor, bytes], Command]) -> Response:
    context, caller, request_id = context_of(request), caller_of(request), request.path_params["id"]
    desk, body = context.desk, await read_body(request, _SMALL_BODY)

    def work() -> RequestView:
        if caller.person is None:
            desk.record(
                "refused",
                agent=caller.name,
                via="api",
                command=name,
                reason="agent_token",
                target=request_id[:64],
            )
            raise Problem(403, "forbidden", "An agent's token cannot decide. A person must, with their own.")
        case = desk.apply(request_id, read(Actor(caller.person, "api", signed_in=True), body))
        return person_view(case, desk.setup, desk.clock())

    return json_response(await context.for_people.quick(work, body))


@router.get("/requests/{id}", openapi_extra=describe(RequestView))
async def read(request: Request) -> Response:
    """The request, once its status differs from `seen`, its version exceeds `after`, or `wait` has passed."""
    context, caller, request_id = context_of(request), caller_of(request), request.path_params["id"]
    wait, seen, after = _wait_parameters(request)
    pool = context.for_agents if caller.kind == "agent" else context.for_people
    look = partial(_read, context.desk, caller, request_id)
    until = end_of_wait(wait)
    # Watch first, then read, so that no change falls in between.
    with context.waiters.watch(request_id) as changed:
        view = await pool.quick(look)
        while True:
            fresh = (seen is not None and view.status != seen) or (after is not None and view.version > after)
            if fresh or not wait or context.waiters.draining:
                return json_response(view)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(until):
                    await changed.wait()
            if not changed.is_set():
                return json_response(view)
            changed.clear()
            if caller.kind == "agent" and changed.view is not None:
                view = max(view, exact_json.decode(changed.view, RequestView), key=lambda each: each.version)
            else:
                view = await pool.quick(look)


def _wait_parameters(request: Request) -> tuple[float, str | None, int | None]:
    query = request.query_params
    try:
        wait, after = float(query.get("wait", 0)), int(query["after"]) if "after" in query else None
    except ValueError:
        raise invalid("wait is a number of seconds, and after is a version.") from None
    if not 0 <= wait <= limits.WAIT_SECONDS:
        raise invalid(f"wait may be 0 to {limits.WAIT_SECONDS} seconds. Call again to wait longer.")
    seen = query.get("seen", "pending" if after is None else None)
    if seen is not None and seen not in STATUS_FILTERS[2:]:
        raise invalid(f"seen must be a status: {', '.join(STATUS_FILTERS[2:])}.")
    return wait, seen, after


def _read(desk: Desk, caller: Caller, request_id: str) -> RequestView:
    if caller.kind == "agent":
        return agents.read(desk, caller.name, request_id)
    return person_view(
        visible_case(desk.store, desk.setup, caller, request_id, desk.clock()), desk.setup, desk.clock()
    )


@router.get("/requests", openapi_extra=describe(Page))
async def page(
    request: Request,
    status: str | None = None,
    task: str | None = None,
    mine: bool = False,
    unclaimed: bool = False,
    resumable: bool = False,
    cursor: str | None = None,
    limit: int = 50,
) -> Response:
    """Newest first. `mine`: waiting for this person. `unclaimed`: its agent has yet to act on it."""
    context, caller = context_of(request), caller_of(request)
    desk, query = context.desk, ListQuery(status, task, unclaimed, resumable, limit, cursor)
    if caller.kind == "agent":
        return json_response(await context.for_agents(agents.page, desk, caller.name, query))

    def work() -> Page:
        cases, after = list_cases(desk.store, desk.setup, caller, desk.clock(), mine=mine, **asdict(query))
        return Page([person_view(case, desk.setup, desk.clock()) for case in cases], after)

    return json_response(await context.for_people(work))


@router.get("/requests/{id}/screenshot", response_class=Response, openapi_extra={"security": [{"token": []}]})
async def screenshot(request: Request, marked: bool = False) -> Response:
    """A PNG in the pixels that boxes refer to; with `marked`, as cards show it."""
    context, caller = context_of(request), caller_of(request)

    def work() -> bytes:
        picture = visible_case(
            context.desk.store, context.desk.setup, caller, request.path_params["id"], context.desk.clock()
        ).screenshot
        png = (
            context.desk.store.screenshots.get(picture.marked if marked else picture.digest)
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


async def _own(request: Request, operation: Callable[[Desk, str, str, bytes], RequestView]) -> Response:
    context, agent = context_of(request), await agent_of(request)
    body = await read_body(request, _SMALL_BODY)
    work = partial(operation, context.desk, agent, request.path_params["id"], body)
    return json_response(await context.for_agents.quick(work, body))


@router.post("/requests/{id}/cancel", openapi_extra=describe(RequestView, Withdrawal, optional=True))
async def cancel(request: Request) -> Response:
    """Withdraw."""
    return await _own(request, agents.cancel)


@router.post("/requests/{id}/claim", openapi_extra=describe(RequestView, TakeClaim, optional=True))
async def claim(request: Request) -> Response:
    """Take the one right to act. Repeating a `claim_id` is safe."""
    return await _own(request, agents.claim)


@router.post("/requests/{id}/result", openapi_extra=describe(RequestView, Report))
async def result(request: Request) -> Response:
    """Report what happened."""
    return await _own(request, agents.report)


@router.post("/tasks", openapi_extra=describe(TaskView, TaskUpdate))
async def update_task(request: Request) -> Response:
    """Start a task, add a step to it, or end it."""
    context, agent = context_of(request), await agent_of(request)
    body, once = await read_body(request, _SMALL_BODY), request.headers.get("idempotency-key")
    return json_response(await context.for_agents(agents.update_task, context.desk, agent, body, once))


@router.get("/tasks/{id:path}", openapi_extra=describe(TaskView))
async def read_task(request: Request) -> Response:
    """A task, with its steps and standing instructions."""
    context, agent = context_of(request), await agent_of(request)
    return json_response(
        await context.for_agents(agents.read_task, context.desk, agent, request.path_params["id"])
    )
