"""The page on which a person confirms an enrolment, and the list of their agents' tokens."""

from fastapi import Response

from handraise.bot.enrollment import device_flow, tokens
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.visit import Notice, Visit
from handraise.util.problem import Problem

pages = Pages()

_MOST_SHOWN = 200


@pages.get("/enroll", "person")
def enroll_page(visit: Visit) -> Response:
    lasts = device_flow.settings_of(visit.setup).lasts
    if not (code := device_flow.read_code(visit.query.get("code", ""))):
        return render_inside(visit, "enroll.html", pending=None)
    try:
        pending = device_flow.waiting(visit.commands, visit.caller.name, code)
    except Problem as problem:
        return _refuse(visit, problem)
    shown = {"pending": pending, "code": device_flow.written(code), "until": visit.now + lasts}
    return render_inside(visit, "enroll.html", 200, **shown)


@pages.post("/enroll", "person")
def answer_enrollment(visit: Visit) -> Response:
    code, confirms = device_flow.read_code(visit.form.get("code", "")), visit.form.get("verdict") == "yes"
    try:
        pending = device_flow.answer(visit.commands, visit.caller.name, code, confirms=confirms)
    except Problem as problem:
        return _refuse(visit, problem)
    if confirms:
        text = visit.say("Confirmed. Go back to the terminal on {machine}.", machine=pending.machine)
    else:
        text = visit.say("Declined. That machine gets no token.")
    return render_inside(visit, "enroll.html", pending=None, is_done=True, notices=[Notice("yes", text)])


def _refuse(visit: Visit, problem: Problem) -> Response:
    visit.record_refusal("Enroll", problem.code)
    notices = [Notice("no", problem.detail.text(visit.locale))]
    is_done = problem.code != "unknown_code"
    return render_inside(visit, "enroll.html", problem.status, pending=None, is_done=is_done, notices=notices)


@pages.get("/tokens", "person")
def token_list(visit: Visit) -> Response:
    words, name = visit.query.get("agent", "").strip(), visit.setup.router.display_name
    found = [
        each
        for each in tokens.list_tokens(visit.commands, visit.caller)
        if words.casefold() in f"{each.agent} {name(each.person)}".casefold()
    ]
    return render_inside(visit, "tokens.html", tokens=found[:_MOST_SHOWN], total=len(found), words=words)


@pages.post("/tokens/{id}", "person")
def revoke_token(visit: Visit) -> Response:
    revoked = tokens.revoke(visit.commands, visit.caller, "web", visit.request.path_params["id"])
    visit.tell(Notice("yes", visit.say("The token of {agent} is revoked.", agent=revoked.agent)))
    return visit.redirect("/tokens")
