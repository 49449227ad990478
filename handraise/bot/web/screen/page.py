"""Taking a screen over, the page that shows it, and the picture of it afterwards."""

from fastapi import Response

from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render
from handraise.bot.web.request_page import visible_case
from handraise.bot.web.visit import Notice, Visit
from handraise.model.commands import Actor, TakeOver
from handraise.privacy.cases import masked
from handraise.util import limits
from handraise.util.problem import Problem

pages = Pages()


@pages.post("/requests/{id}/screen", "person")
def take_over(visit: Visit) -> Response:
    path = f"/requests/{(case := visible_case(visit)).id}"
    actor = Actor(visit.caller.name, "web", signed_in=True)
    try:
        visit.commands.apply(case.id, TakeOver(actor, "leave" if "leave" in visit.form else "take"))
    except Problem as problem:
        visit.tell(Notice("no", problem.detail.text(visit.locale)))
        return visit.redirect(path)
    return visit.redirect(path if "leave" in visit.form else f"{path}/screen")


@pages.get("/requests/{id}/screen", "person")
def screen_page(visit: Visit) -> Response:
    path = f"/requests/{(case := visible_case(visit)).id}"
    if case.holder != visit.person:
        return visit.redirect(path)
    return render(visit, "screen.html", case=masked(case), path=path, longest=limits.PASTE_LENGTH)


@pages.get("/requests/{id}/screen/after", "person")
def picture_after(visit: Visit) -> Response:
    screen = visible_case(visit).screen
    png = visit.commands.store.screenshots.get(screen.after) if screen and screen.after else None
    if png is None:
        raise Problem(404, "not_found", visit.say("This request has no screenshot, or it has expired."))
    return Response(png, media_type="image/png")
