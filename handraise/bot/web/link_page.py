"""The page behind a personal link in a mail. The link is the only credential."""

from fastapi import Response

from handraise.bot.cards.links import read_link
from handraise.bot.commands.access import may_see
from handraise.bot.directory.setup import Caller
from handraise.bot.web import answer_form, attachment
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render
from handraise.bot.web.request_sheet import screenshot_response, sheet
from handraise.bot.web.visit import Visit
from handraise.engine.actions.checks import decision_phrase, needs_sign_in
from handraise.model.case import Case
from handraise.model.commands import Actor
from handraise.store.requests.lookup import find_case
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, not_found

pages = Pages()


def _open(visit: Visit) -> tuple[Case, str]:
    request_id, person = read_link(visit.setup, visit.request.path_params["token"]) or ("", "")
    case = find_case(visit.commands.store, request_id) if person else None
    if case is None or not may_see(visit.setup, Caller("person", person), case, visit.now):
        visit.record_refusal("Link", "bad_link")
        detail = visit.say("This link is incomplete or no longer valid. Sign in to see your requests.")
        raise Problem(404, "not_found", detail)
    visit.locale, visit.link = visit.locale_for(person), visit.request.path_params["token"]
    return case, person


def _actor(visit: Visit, person: str) -> Actor:
    return Actor(person, visit.setup.router.fallback_connector or "link", signed_in=False)


def _is_history(visit: Visit, case: Case) -> bool:
    """Mail is kept for years, so an old link tells the decision and no more."""
    return case.decision is not None and visit.now > case.decision.at + visit.setup.config.max_age


@pages.get("/a/{token}", "anyone")
def link_page(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, problem: Problem | None = None) -> Response:
    case, person = _open(visit)
    if needs_sign_in(case, visit.setup.router):
        return visit.redirect("/sign-in", next=f"/requests/{case.id}")
    if case.decision is not None and _is_history(visit, case):
        decision = decision_phrase(case.decision, visit.setup.router)
        return render(visit, "decision.html", decision=decision.text(visit.locale), case=case)
    status = problem.status if problem else 200
    values = sheet(visit, case, _actor(visit, person), problem)
    return render(visit, "link.html", status, **{"notices": visit.take_notices()} | values, path=visit.path)


@pages.post("/a/{token}", "anyone")
def answer_by_link(visit: Visit) -> Response:
    case, person = _open(visit)
    if needs_sign_in(case, visit.setup.router):
        visit.record_refusal("Link", "sign_in", person=person, target=case.id)
        return _show(visit)
    if _is_history(visit, case):
        return _show(visit)
    # Some mail scanners press buttons, but they tick no boxes.
    if visit.form.get("confirm") != "yes":
        detail = Phrase(visit.say("Tick the box to confirm that this is your answer."))
        return _show(visit, Problem(422, "invalid", detail, errors={"confirm": detail}))
    try:
        answer_form.submit(visit, case, _actor(visit, person))
    except Problem as problem:
        return _show(visit, problem)
    return visit.redirect(visit.path)


def _undecided(visit: Visit) -> Case:
    case, _ = _open(visit)
    if needs_sign_in(case, visit.setup.router) or not case.is_open:
        raise not_found()
    return case


@pages.get("/a/{token}/screenshot", "anyone")
def link_screenshot(visit: Visit) -> Response:
    return screenshot_response(visit, _undecided(visit))


@pages.get("/a/{token}/attachment", "anyone")
def link_download(visit: Visit) -> Response:
    return attachment.download(visit, _undecided(visit))
