"""The page on which someone says that they are away. An admin may say it for anyone."""

from fastapi import Response

from handraise.bot.cards.absence import absence_phrase
from handraise.bot.commands.absence import absence_of, set_away
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.visit import Notice, Visit, own_path
from handraise.util.problem import Problem

pages = Pages()


@pages.get("/away", "person")
def away_page(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, problem: Problem | None = None) -> Response:
    store, setup, me = visit.commands.store, visit.setup, visit.caller.name
    others = [each for each in setup.router.away_now(visit.now) if each != me] if visit.sees_all else []
    mine, *theirs = (absence_of(store, setup, each, visit.now) for each in (me, *others))
    refusal = problem and problem.errors.get("until", problem.detail).text(visit.locale)
    return render_inside(
        visit,
        "away.html",
        problem.status if problem else 200,
        mine=mine,
        theirs=theirs,
        phrase=lambda absence: absence_phrase(absence, setup),
        typed=visit.form if problem else {},
        **({"notices": [Notice("no", refusal)]} if refusal else {}),
    )


@pages.post("/away", "person")
def set_absence(visit: Visit) -> Response:
    form = visit.form
    until = None if "back_now" in form else form.get("until", "")
    try:
        set_away(
            visit.commands, visit.caller, "web", form.get("person", "").strip() or visit.caller.name, until
        )
    except Problem as problem:
        return _show(visit, problem)
    return visit.redirect(own_path(form.get("back", "/away")))
