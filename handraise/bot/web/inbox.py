"""The queue, and deciding several requests from it at once."""

import unicodedata
from typing import Any, NamedTuple

from fastapi import Response
from msgspec.structs import replace

from handraise.bot.cards.facts import earlier_values, facts_of, fit, is_whole
from handraise.bot.cards.wording import RISKS
from handraise.bot.desk.access import MOST_PER_PAGE, may_see
from handraise.bot.web.answer_form import whole_number
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.request_sheet import banner
from handraise.bot.web.visit import Notice, Visit, own_path
from handraise.connectors.card import Fact
from handraise.core import exact_json
from handraise.core.case import Case
from handraise.core.commands import Actor, Answer, Decide, Verdict
from handraise.core.eligibility import waiting_for
from handraise.core.privacy.cases import masked
from handraise.core.privacy.masking import one_line, shorten, without_secrets
from handraise.core.privacy.shown import Line
from handraise.core.problem import Problem, invalid, not_found, too_large
from handraise.core.request import options_of
from handraise.store.lookup import find_case

pages = Pages()

PAGE_SIZE = 50
_VIEWS: dict[str, dict[str, Any]] = {
    "mine": {"mine": True},
    "open": {"status": "open"},
    "paused": {"status": "paused"},
    "closed": {"status": "closed"},
}
_ROW_BYTES, _ROW_FACTS, _TITLE_BYTES = 800, 8, 300
_MASKED_BYTES = 10_000
_BULK_VERDICTS: dict[str, Verdict] = {"yes": "approve", "reject": "reject"}


class Row(NamedTuple):
    case: Case  # masked
    title: str
    facts: list[Fact]
    banner: str
    waiting: list[str]
    obstacle: str  # why it cannot be decided from the list


def _at_a_glance(case: Case) -> tuple[Case, bool]:
    """The masked case without what a row never shows, and whether its arguments were too large to keep.

    Masking must come before shortening, and is too slow for a page of large requests at every refresh.
    """
    request = replace(case.request, reasoning="", goal="", steps=[], context={}, signals={})
    large = (
        len(exact_json.encode([case.args, request.args, request.before, case.revised_args])) > _MASKED_BYTES
    )
    if large:
        request, case = replace(request, args={}, before={}), replace(case, args={}, revised_args=None)
    return masked(replace(case, request=request)), large


def row_of(visit: Visit, real: Case) -> Row:
    case, large = _at_a_glance(real)
    request, say = case.request, visit.say
    formats = visit.setup.config.actions.get(request.action, {})
    facts = facts_of(case.args, formats, visit.locale, private=True, earlier=earlier_values(case))
    facts = fit(facts, _ROW_BYTES, _ROW_FACTS)
    title = shorten(one_line(request.title), _TITLE_BYTES)
    if request.risk == "critical":
        obstacle = say("Critical: open it to decide")
    elif request.kind != "approve":
        obstacle = say("Open it to answer")
    elif case.screenshot is not None:
        obstacle = say("Has a screenshot: open it to decide")
    elif large or not is_whole(case, formats, visit.locale, [Line("", title), *facts]):
        obstacle = say("Shortened: open it to decide")
    else:
        obstacle = ""
    waiting = waiting_for(real, visit.setup.router, visit.now)
    return Row(case, title, facts, banner(visit, case, visit.caller.name), waiting, obstacle)


@pages.get("/", "person")
def inbox(visit: Visit) -> Response:
    filters = {name: visit.query.get(name, "").strip() for name in ("q", "agent", "risk")}
    view = visit.query.get("view", "mine")
    if view not in _VIEWS or filters["risk"] not in ("", *RISKS):
        raise invalid(visit.say("There is no such view or filter."))
    words = _folded(filters["q"]).split()

    def matches(case: Case) -> bool:
        # Masking is slow, so it only confirms a hit. Without it, searching would spell out a secret.
        return filters["risk"] in ("", case.request.risk) and (
            not words or (_holds(case, words) and _holds(masked(case), words))
        )

    cases, cursor = visit.cases(
        **_VIEWS[view],
        agent=filters["agent"] or None,
        where=matches,
        cursor=visit.query.get("cursor"),
        limit=PAGE_SIZE,
    )
    agents = visit.setup.config.agents if visit.sees_all else {case.agent for case in cases}
    return render_inside(
        visit,
        "inbox.html",
        view=view,
        filters=filters,
        agents=sorted({*agents, filters["agent"]} - {""}),
        rows=[row_of(visit, case) for case in cases],
        cursor=cursor,
    )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _holds(case: Case, words: list[str]) -> bool:
    request, decision = case.request, case.decision
    texts = [case.id, case.code, case.agent, case.rule, request.action, request.title, request.reasoning]
    texts += [request.goal, request.task or "", request.requester or ""]
    texts += [exact_json.dumps([case.args, request.context]), *(each.label for each in options_of(request))]
    texts += [*decision.by, decision.feedback or ""] if decision else []
    text = _folded("\n".join(texts))
    return all(word in text for word in words)


@pages.post("/bulk", "person")
def decide_several(visit: Visit) -> Response:
    """Each is a decision of its own: checked, recorded, and refused without holding up the rest."""
    picked = list(dict.fromkeys(value for name, value in visit.fields if name == "pick"))
    verdict = _BULK_VERDICTS.get(visit.form.get("verdict", ""))
    if verdict is None:
        raise invalid(visit.say("Press one of the buttons to answer."))
    if len(picked) > MOST_PER_PAGE:
        raise too_large(visit.say("Select at most {count} requests at a time.", count=MOST_PER_PAGE))
    refusals = [notice for each in picked if (notice := _decide_one(visit, each, verdict))]
    done = len(picked) - len(refusals)
    if not picked:
        summary = Notice("no", visit.say("Select some requests first."))
    elif refusals:
        summary = Notice(
            "no", visit.say("Answered {done} of {count}. The rest:", done=done, count=len(picked))
        )
    elif verdict == "approve":
        summary = Notice("yes", visit.say("You approved {count}.", count=done))
    else:
        summary = Notice("yes", visit.say("You rejected {count}.", count=done))
    visit.tell(summary, *refusals)
    return visit.redirect(own_path(visit.form.get("back")))


def _decide_one(visit: Visit, pick: str, verdict: Verdict) -> Notice | None:
    request_id, _, revision = pick.partition(":")
    case = find_case(visit.desk.store, request_id)
    if case is None or not may_see(visit.setup, visit.caller, case, visit.now):
        visit.record_refusal("Decide", "not_found", target=request_id[:64])
        return Notice("no", not_found().detail.text(visit.locale))
    if reason := row_of(visit, case).obstacle:
        visit.record_refusal("Decide", "not_shown", target=case.id)
    else:
        answer = Answer(verdict, whole_number(revision) or 0, feedback=visit.form.get("feedback"))
        try:
            visit.desk.apply(
                case.id, Decide(Actor(visit.caller.name, "web", signed_in=True), answer, saw_whole=True)
            )
            return None
        except Problem as problem:
            reason = next(iter(problem.errors.values()), problem.detail).text(visit.locale)
    title = shorten(one_line(without_secrets(case.request.title)), 100)
    return Notice("no", f"{title} — {reason}", f"/requests/{case.id}")
