"""/v1/receipts."""

from functools import partial

from fastapi import Request, Response

from handraise.bot.api.routes import route
from handraise.bot.commands import receipts
from handraise.bot.http.context import bearer, caller_of, context_of, json_response, read_body
from handraise.model.receipt import Presented, Redeemed
from handraise.util import limits
from handraise.util.problem import Problem


@route("POST", "/receipts/redeem", Redeemed, Presented)
async def redeem(request: Request) -> Response:
    """Use a yes up, as the service that does the work. A retry with the same Idempotency-Key is safe."""
    context = context_of(request)
    if (service := context.commands.setup.service_with(bearer(request))) is None:
        caller = caller_of(request)
        agent, detail = None if caller.person else caller.name, {"command": "Redeem", "reason": "forbidden"}
        await context.for_people(context.commands.record, "refused", caller.person, "api", agent, **detail)
        raise Problem(403, "forbidden", "This route takes the token of one of the config's `services`.")
    body, once = await read_body(request, 2 * limits.FIELD_BYTES), request.headers.get("idempotency-key")
    work = partial(receipts.redeem, context.commands, service, body, once)
    return json_response(await context.for_agents.quick(work, body))
