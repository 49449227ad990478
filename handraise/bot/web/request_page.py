"""A request's page, for someone who is signed in."""

from functools import partial

from fastapi import Response

from handraise.bot.cards.facts import facts_of, formats_of
from handraise.bot.commands.access import may_see, urgency
from handraise.bot.learning.rules import learned_behind
from handraise.bot.web import answer_form, attachment
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.request_sheet import screenshot_response, sheet
from handraise.bot.web.visit import Visit
from handraise.model.case import Case
from handraise.model.commands import Actor
from handraise.store.requests.lookup import find_case, find_deliveries
from handraise.util.problem import Problem, not_found

pages = Pages()

_MOST_EVENTS = 200


def visible_case(visit: Visit) -> Case:
    case = find_case(visit.commands.store, visit.request.path_params["id"])
    if case is None:
        raise not_found()
    if not may_see(visit.setup, visit.caller, case, visit.now):
        visit.record_refusal("View", "not_eligible", target=case.id)
        raise not_found()
    return case


@pages.get("/requests/{id}", "person")
def request_page(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, problem: Problem | None = None) -> Response:
    case = visible_case(visit)
    values = sheet(visit, case, Actor(visit.caller.name, "web", signed_in=True), problem)
    # A typo is on record, as every refusal is, but it is no part of the story.
    events = [
        each
        for each in values["timeline"]
        if not (each.type == "refused" and each.by and each.detail.get("reason") == "invalid")
    ]
    others = [each for each in visit.waiting if each.id != case.id]
    later = [each for each in others if case.is_open and urgency(each) > urgency(case)]
    return render_inside(
        visit,
        "request.html",
        problem.status if problem else 200,
        **values,
        path=f"/requests/{case.id}",
        next_id=(later or others)[0].id if others else None,
        learned_by=learned_behind(visit.commands.store, visit.setup, case, visit.now, visit.locale),
        edits=partial(_edit_text, visit, case),
        events=events[-_MOST_EVENTS:],
        earlier_events=max(len(events) - _MOST_EVENTS, 0),
        deliveries=find_deliveries(visit.commands.store, case.id),
    )


def _edit_text(visit: Visit, case: Case, name: str, before: object, after: object) -> str:
    formats = formats_of(visit.setup, case)
    (line,) = facts_of({name: after}, formats, visit.locale, private=True, earlier={name: before})
    return f"{line.label}: {line.before or line.value} → {line.value}"


@pages.post("/requests/{id}", "person")
def answer(visit: Visit) -> Response:
    case = visible_case(visit)
    try:
        answer_form.submit(visit, case, Actor(visit.caller.name, "web", signed_in=True))
    except Problem as problem:
        return _show(visit, problem)
    return visit.redirect(f"/requests/{case.id}")


@pages.get("/requests/{id}/screenshot", "person")
def screenshot(visit: Visit) -> Response:
    return screenshot_response(visit, visible_case(visit))


@pages.get("/requests/{id}/attachment", "person")
def download(visit: Visit) -> Response:
    return attachment.download(visit, visible_case(visit))
