"""/v1/grants."""

from fastapi import Request, Response
from msgspec import Struct
from msgspec.structs import asdict, replace

from handraise.bot.api.routes import route
from handraise.bot.commands import grants
from handraise.bot.commands.handler import Commands
from handraise.bot.http.context import caller_of, context_of, json_response, read_query
from handraise.engine.serializers import person_view
from handraise.model.case import Case
from handraise.model.commands import Act, Actor
from handraise.model.view import GrantPage, GrantView, Page
from handraise.util.problem import Problem


class _Paging(Struct):
    limit: int = 50
    cursor: str | None = None


class _GrantFilters(_Paging):
    ended: bool = False


def _view(commands: Commands, case: Case) -> GrantView:
    view = person_view(case, commands.setup, commands.clock()).grant
    assert view is not None
    return replace(view, uses=grants.use_count(commands.store, case))


@route("GET", "/grants", GrantPage, query=_GrantFilters)
async def list_grants(request: Request) -> Response:
    """Those in force, newest first: one's own, or all for admins and auditors. With `ended`, those too."""
    context, caller = context_of(request), caller_of(request)
    commands, query = context.commands, asdict(read_query(request, _GrantFilters))

    def work() -> GrantPage:
        cases, after = grants.list_grants(commands.store, commands.setup, caller, commands.clock(), **query)
        return GrantPage([_view(commands, case) for case in cases], after)

    return json_response(await context.for_people(work))


@route("GET", "/grants/{id}/uses", Page, query=_Paging)
async def grant_uses(request: Request) -> Response:
    """The requests that it approved, newest first."""
    context, caller = context_of(request), caller_of(request)
    commands, query = context.commands, read_query(request, _Paging)

    def work() -> Page:
        origin = grants.visible_grant(
            commands.store, commands.setup, caller, request.path_params["id"], commands.clock()
        )
        cases, after = grants.uses_of(commands.store, origin, query.cursor, query.limit)
        return Page([person_view(case, commands.setup, commands.clock()) for case in cases], after)

    return json_response(await context.for_people(work))


@route("DELETE", "/grants/{id}", GrantView)
async def delete_grant(request: Request) -> Response:
    """End it. What it has approved stays approved."""
    context, caller = context_of(request), caller_of(request)
    commands, grant_id = context.commands, request.path_params["id"]

    def work() -> GrantView:
        try:
            grants.visible_grant(commands.store, commands.setup, caller, grant_id, commands.clock())
        except Problem as problem:
            agent = None if caller.person else caller.name
            detail = {"command": "EndGrant", "reason": problem.code, "target": grant_id[:64]}
            commands.record("refused", caller.person, "api", agent, **detail)
            raise
        return _view(
            commands, commands.apply(grant_id, Act(Actor(caller.name, "api", signed_in=True), "end-grant"))
        )

    return json_response(await context.for_people(work))
