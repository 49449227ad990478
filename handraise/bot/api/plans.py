"""/v1/plans."""

import asyncio
from contextlib import suppress

from fastapi import Request, Response
from msgspec import Struct

from handraise.bot.api import agents
from handraise.bot.api.routes import route
from handraise.bot.commands import plans
from handraise.bot.commands.commit import sharing_the_cpu
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller
from handraise.bot.http.context import agent_of, caller_of, context_of, json_response, read_body, read_query
from handraise.bot.http.speed import end_of_wait
from handraise.engine.serializers import person_view, plan_view
from handraise.model.commands import Actor
from handraise.model.plan import PlanAnswer, PlanResults, PlanView, Proposal
from handraise.model.wire import Withdrawal
from handraise.util import exact_json, limits
from handraise.util.problem import Problem, invalid


class _Wait(Struct):
    wait: float = 0


class Stop(Struct, forbid_unknown_fields=True):
    note: str | None = None


class Stopped(Struct):
    stopped: int  # how many items will now not run


@route("POST", "/plans", PlanView, Proposal, creates=True)
async def submit_plan(request: Request) -> Response:
    """Propose several actions at once: all of them are asked, or none. A repeated key answers 200."""
    context, agent = context_of(request), await agent_of(request)
    async with context.turn(agent, request):
        body = await read_body(request, limits.PLAN_BYTES)
        view, created = await context.for_agents(agents.submit_plan, context.commands, agent, body)
    return json_response(view, 201 if created else 200)


@route("GET", "/plans/{id}", PlanView, query=_Wait)
async def read_plan(request: Request) -> Response:
    """The plan, once all of its items have closed or `wait` has passed."""
    context, caller, plan_id = context_of(request), caller_of(request), request.path_params["id"]
    wait, commands = read_query(request, _Wait).wait, context.commands
    if not 0 <= wait <= limits.WAIT_SECONDS:
        raise invalid(f"wait may be 0 to {limits.WAIT_SECONDS} seconds. Call again to wait longer.")
    pool = context.for_people if caller.person else context.for_agents
    with suppress(TimeoutError):
        async with asyncio.timeout_at(end_of_wait(wait)):
            awaited = await pool(_last_open, commands, caller, plan_id) if wait else None
            while awaited and not context.waiters.draining:
                if not context.room.admits(context.room.long_polls):
                    raise Problem(503, "too_many_waits", "Too many calls are waiting. Ask again soon.")
                # Watch first, then look, so that no change falls in between.
                with context.waiters.watch(awaited) as changed, context.room.waiting():
                    watched, awaited = awaited, await pool(_last_open, commands, caller, plan_id)
                    if awaited == watched:
                        await changed.wait()
    return json_response(await pool(_read, commands, caller, plan_id))


def _last_open(commands: Commands, caller: Caller, plan_id: str) -> str | None:
    """Items are decided in order, so this one is likely to be the last to close."""
    items = plans.visible_plan(commands, caller, plan_id)[2]
    return next((e.id for e in reversed(items) if e.is_open or (e.withheld and not caller.person)), None)


def _read(commands: Commands, caller: Caller, plan_id: str) -> PlanView:
    if caller.person is None:
        return agents.read_plan(commands, caller.name, plan_id)
    (plan, _, seen), setup, now = (
        plans.visible_plan(commands, caller, plan_id),
        commands.setup,
        commands.clock(),
    )
    return plan_view(plan, [person_view(each, setup, now) for each in sharing_the_cpu(seen)], setup)


async def _actor_of(request: Request, command: str) -> Actor:
    context, caller = context_of(request), caller_of(request)
    if caller.person is None:
        detail = {"command": command, "reason": "agent_token", "target": request.path_params["id"][:64]}
        await context.for_people(context.commands.record, "refused", None, "api", caller.name, **detail)
        raise Problem(403, "forbidden", "An agent's token cannot decide. A person must, with their own.")
    return Actor(caller.person, "api", signed_in=True)


@route("POST", "/plans/{id}/decision", PlanResults, PlanAnswer)
async def decide_plan(request: Request) -> Response:
    """Answer some or all of its items. Each is a decision of its own, with its own result."""
    context, actor = context_of(request), await _actor_of(request, "Decide")
    answer = exact_json.parse(await read_body(request, limits.PLAN_BYTES), PlanAnswer)
    results = await context.for_people(
        plans.decide, context.commands, actor, request.path_params["id"], answer
    )
    return json_response(PlanResults(results))


@route("POST", "/plans/{id}/stop", Stopped, Stop)
async def stop_plan(request: Request) -> Response:
    """Reject what is open, and take back each yes that has not been used."""
    context, actor, plan_id = context_of(request), await _actor_of(request, "Halt"), request.path_params["id"]
    note = exact_json.parse(await read_body(request, limits.FIELD_BYTES) or "{}", Stop).note
    return json_response(
        Stopped(await context.for_people(plans.stop, context.commands, actor, plan_id, note))
    )


@route("POST", "/plans/{id}/cancel", PlanView, Withdrawal)
async def cancel_plan(request: Request) -> Response:
    """Withdraw the items that are still open."""
    context, agent, plan_id = context_of(request), await agent_of(request), request.path_params["id"]
    body = await read_body(request, limits.FIELD_BYTES)
    return json_response(await context.for_agents(agents.cancel_plan, context.commands, agent, plan_id, body))
