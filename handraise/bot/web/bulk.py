"""Deciding several requests from the queue at once."""

from fastapi import Response

from handraise.bot.commands.access import MOST_PER_PAGE, may_see
from handraise.bot.web.answer_form import refusal_text, whole_number
from handraise.bot.web.pages import Pages
from handraise.bot.web.rows import row_of
from handraise.bot.web.visit import Notice, Visit, own_path
from handraise.engine.actions.checks import counted_phrase, decision_phrase
from handraise.model.commands import Actor, Answer, Decide, Verdict
from handraise.store.requests.lookup import find_case
from handraise.util.problem import Problem, invalid, not_found, too_large
from handraise.util.text import shorten

pages = Pages()

_VERDICTS: dict[str, Verdict] = {"yes": "approve", "reject": "reject"}


@pages.post("/bulk", "person")
def decide_several(visit: Visit) -> Response:
    """Each is a decision of its own: checked, recorded, and refused without holding up the rest."""
    picked = list(dict.fromkeys(value for name, value in visit.fields if name == "pick"))
    # She ticked these too, but their rows closed or changed before she pressed.
    dropped = list(dict.fromkeys(value for name, value in visit.fields if name == "dropped"))
    verdict = _VERDICTS.get(visit.form.get("verdict", ""))
    if verdict is None:
        raise invalid(visit.say("Press one of the buttons to answer."))
    if max(len(picked), len(dropped)) > MOST_PER_PAGE:
        raise too_large(visit.say("Select at most {count} requests at a time.", count=MOST_PER_PAGE))
    rest = [notice for each in picked if (notice := _decide_one(visit, each, verdict))]
    count, done, say = len(picked) + len(dropped), len(picked) - len(rest), visit.say
    rest += [_account_for(visit, each) for each in dropped]
    if not count:
        summary = Notice("no", say("Select some requests first."))
    elif rest:
        summary = Notice(
            "no" if any(each.tone == "no" for each in rest) else "warn",
            say("{done} of {count} went ahead. The rest:", done=done, count=count)
            if verdict == "approve"
            else say("You rejected {done} of {count}. The rest:", done=done, count=count),
        )
    elif verdict == "approve":
        summary = Notice("yes", say("You approved {count}.", count=done))
    else:
        summary = Notice("yes", say("You rejected {count}.", count=done))
    visit.tell(summary, *rest)
    return visit.redirect(own_path(visit.form.get("back")))


def _account_for(visit: Visit, pick: str) -> Notice:
    request_id, _, revision = pick.partition(":")
    case = find_case(visit.commands.store, request_id)
    if case is None or not may_see(visit.setup, visit.caller, case, visit.now):
        return Notice("warn", not_found().detail.text(visit.locale))
    if decision := case.decision or (case.grace and case.grace.decision):
        outcome = decision_phrase(decision, visit.setup.router).text(visit.locale)
    elif whole_number(revision) != case.revision:
        outcome = visit.say("This was changed after you saw it. Look at it again before you decide.")
    else:
        outcome = visit.say("It is still open, but could no longer be decided from your list.")
    return Notice("warn", f"{shorten(row_of(visit, case).title, 100)} — {outcome}", f"/requests/{case.id}")


def _decide_one(visit: Visit, pick: str, verdict: Verdict) -> Notice | None:
    """Nothing where the verdict took effect, and otherwise what came of it."""
    request_id, _, revision = pick.partition(":")
    case = find_case(visit.commands.store, request_id)
    if case is None or not may_see(visit.setup, visit.caller, case, visit.now):
        visit.record_refusal("Decide", "not_found", target=request_id[:64])
        return Notice("no", not_found().detail.text(visit.locale))
    row, link = row_of(visit, case), f"/requests/{case.id}"
    title = shorten(row.title, 100)
    if row.obstacle:
        visit.record_refusal("Decide", "not_shown", target=case.id)
        return Notice("no", f"{title} — {row.obstacle}", link)
    answer = Answer(verdict, whole_number(revision) or 0, feedback=visit.form.get("feedback"))
    try:
        case = visit.commands.apply(
            case.id, Decide(Actor(visit.caller.name, "web", signed_in=True), answer, saw_whole=True)
        )
    except Problem as problem:
        return Notice("no", f"{title} — {refusal_text(visit, case, problem)}", link)
    if case.grace is not None:
        outcome = visit.say("Approved. It can be taken back for a moment, and then goes to the agent.")
    elif case.is_open:
        outcome = counted_phrase(case, visit.caller.name).text(visit.locale)
    elif case.withheld:
        outcome = visit.say("Approved, but held back by the stop switch.")
    else:
        return None
    return Notice("warn", f"{title} — {outcome}", link)
