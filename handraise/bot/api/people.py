"""/v1/people."""

from fastapi import Request, Response
from msgspec import Struct

from handraise.bot.api.routes import route
from handraise.bot.commands.absence import set_away
from handraise.bot.http.context import caller_of, context_of, json_response, read_body
from handraise.model.view import AbsenceView
from handraise.util import exact_json

_BODY_BYTES = 4096


class Absence(Struct, forbid_unknown_fields=True):
    until: str  # a time, the last day away, or a length such as 3d


@route("PUT", "/people/{name}/away", AbsenceView, Absence)
async def away(request: Request) -> Response:
    """Say that this person is away, so that their deputy is asked. `me` is whoever the token belongs to."""
    caller_of(request)
    return await _set(request, exact_json.parse(await read_body(request, _BODY_BYTES), Absence).until)


@route("DELETE", "/people/{name}/away", AbsenceView)
async def back(request: Request) -> Response:
    """Say that this person is back."""
    return await _set(request, None)


async def _set(request: Request, until: str | None) -> Response:
    context, caller, name = context_of(request), caller_of(request), request.path_params["name"]
    if name == "me" and caller.person is not None:
        name = caller.person
    return json_response(await context.for_people(set_away, context.commands, caller, "api", name, until))
