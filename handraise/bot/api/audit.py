"""/v1/audit."""

from typing import Annotated, Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from msgspec import Meta, Raw, Struct

from handraise.bot.api.routes import route
from handraise.bot.audit.hash_chain import chain_events
from handraise.bot.audit.tail import entries_after
from handraise.bot.commands.access import require_overseer
from handraise.bot.http.context import caller_of, context_of, json_response, read_query
from handraise.model.event import read_event
from handraise.util.problem import Problem


class _Place(Struct):
    after: Annotated[int, Meta(ge=0)] = 0
    hash: str | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200


class AuditEntry(Struct):
    seq: int
    hash: str
    event: Any


class AuditPage(Struct):
    items: list[AuditEntry]
    next: int


@route("GET", "/audit", AuditPage, query=_Place)
async def audit_entries(request: Request) -> Response:
    """The record's entries, in order and with no gap. Give `next` as `after` to go on."""
    commands, caller = context_of(request).commands, caller_of(request)

    def work() -> AuditPage:
        try:
            require_overseer(commands.setup, caller, commands.clock())
        except Problem as problem:
            agent = None if caller.person else caller.name
            commands.record("refused", caller.person, "api", agent, command="Audit", reason=problem.code)
            raise
        place = read_query(request, _Place)
        chain_events(commands.store, commands.clock())
        entries = entries_after(commands.store, place.after, place.limit, place.hash)
        # The bytes as they were hashed. What is no event is chained too, and must not break the page.
        items = [AuditEntry(seq, hash, read_event(text) and Raw(text)) for seq, hash, text in entries]
        return AuditPage(items, entries[-1].seq if entries else place.after)

    return json_response(await run_in_threadpool(work))
