"""A request's page and its task's, for someone who is signed in."""

from fastapi import Response

from handraise.bot.desk.access import may_see
from handraise.bot.web import answer_form
from handraise.bot.web.inbox import PAGE_SIZE, row_of
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.request_sheet import screenshot_response, sheet
from handraise.bot.web.visit import Visit
from handraise.core.case import Case
from handraise.core.commands import Actor
from handraise.core.problem import Problem, not_found
from handraise.store.lookup import find_case, find_deliveries, find_task, find_timeline

pages = Pages()

_MOST_EVENTS = 200


def _visible(visit: Visit) -> Case:
    case = find_case(visit.desk.store, visit.request.path_params["id"])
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
    case = _visible(visit)
    events = find_timeline(visit.desk.store, case.id)
    return render_inside(
        visit,
        "request.html",
        problem.status if problem else 200,
        **sheet(visit, case, Actor(visit.caller.name, "web", signed_in=True), problem),
        path=f"/requests/{case.id}",
        events=events[-_MOST_EVENTS:],
        earlier_events=max(len(events) - _MOST_EVENTS, 0),
        deliveries=find_deliveries(visit.desk.store, case.id),
    )


@pages.post("/requests/{id}", "person")
def answer(visit: Visit) -> Response:
    case = _visible(visit)
    try:
        answer_form.submit(visit, case, Actor(visit.caller.name, "web", signed_in=True))
    except Problem as problem:
        return _show(visit, problem)
    return visit.redirect(f"/requests/{case.id}")


@pages.get("/requests/{id}/screenshot", "person")
def screenshot(visit: Visit) -> Response:
    return screenshot_response(visit, _visible(visit))


@pages.get("/task", "person")
def task_page(visit: Visit) -> Response:
    """The id is in the query, since an agent may name a task anything, even ".."."""
    desk, agent, task_id = visit.desk, visit.query.get("agent", ""), visit.query.get("id", "")
    task, steps = find_task(desk.store, agent, task_id) or (None, [])
    cases, cursor = visit.cases(agent=agent, task=task_id, cursor=visit.query.get("cursor"), limit=PAGE_SIZE)
    if task is None or not (cases or visit.sees_all):
        raise Problem(404, "not_found", visit.say("There is no such task, or it is not yours to see."))
    return render_inside(
        visit,
        "task.html",
        task=task,
        steps=steps,
        is_old=task.started_at < visit.now - visit.setup.config.retention,
        rows=[row_of(visit, case) for case in cases],
        cursor=cursor,
    )
