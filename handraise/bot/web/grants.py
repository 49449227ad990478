"""The list of grants, and a grant's page with its uses."""

from typing import NamedTuple

from fastapi import Response

from handraise.bot.commands import grants
from handraise.bot.web.inbox import PAGE_SIZE
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.rows import row_of
from handraise.bot.web.visit import Notice, Visit
from handraise.engine import grant_wording
from handraise.engine.actions.verbs import VERBS
from handraise.model.case import Case
from handraise.model.commands import Act, Actor
from handraise.privacy.cases import masked
from handraise.util.problem import Problem

pages = Pages()


class Shown(NamedTuple):
    case: Case  # masked
    covers: str
    ending: str
    uses: int


def _shown(visit: Visit, real: Case) -> Shown:
    case, router = masked(real), visit.setup.router
    assert case.grant is not None
    end = case.grant.end
    return Shown(
        case,
        grant_wording.covers(case, case.grant.same, router).text(visit.locale),
        grant_wording.ending(end, router).text(visit.locale) if end else "",
        grants.use_count(visit.commands.store, case),
    )


@pages.get("/grants", "person")
def grant_list(visit: Visit) -> Response:
    ended = "ended" in visit.query
    cases, cursor = grants.list_grants(
        visit.commands.store,
        visit.setup,
        visit.caller,
        visit.now,
        ended=ended,
        cursor=visit.query.get("cursor"),
        limit=PAGE_SIZE,
    )
    shown = [_shown(visit, case) for case in cases]
    return render_inside(visit, "grants.html", grants=shown, ended=ended, cursor=cursor)


@pages.get("/grants/{id}", "person")
def grant_page(visit: Visit) -> Response:
    store, grant_id = visit.commands.store, visit.request.path_params["id"]
    origin = grants.visible_grant(store, visit.setup, visit.caller, grant_id, visit.now)
    uses, cursor = grants.uses_of(store, origin, visit.query.get("cursor"), PAGE_SIZE)
    rows = [row_of(visit, case) for case in uses]
    return render_inside(visit, "grant.html", shown=_shown(visit, origin), rows=rows, cursor=cursor)


@pages.post("/grants/{id}", "person")
def end_grant(visit: Visit) -> Response:
    grant_id, verb = visit.request.path_params["id"], VERBS["end-grant"]
    origin = grants.visible_grant(visit.commands.store, visit.setup, visit.caller, grant_id, visit.now)
    try:
        case = visit.commands.apply(
            origin.id, Act(Actor(visit.caller.name, "web", signed_in=True), verb.name)
        )
        visit.tell(Notice("yes", verb.news(case).text(visit.locale)))
    except Problem as problem:
        visit.tell(Notice("no", problem.detail.text(visit.locale)))
    return visit.redirect(f"/grants/{origin.id}")
