"""What a request's page shows one person."""

from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import Response
from msgspec.structs import replace

from handraise.bot.cards import wording
from handraise.bot.cards.facts import earlier_values, facts_of, formats_of
from handraise.bot.cards.preview import previewed
from handraise.bot.cards.stages import stand_ins
from handraise.bot.commands.learned import proposed_in
from handraise.bot.learning.rules import learned_from
from handraise.bot.web import times
from handraise.bot.web.answer_form import controls_of, errors_of, refusal_text
from handraise.bot.web.attachment import part_of
from handraise.bot.web.visit import Notice, Visit
from handraise.connectors.card import Fact
from handraise.engine import grant_wording
from handraise.engine.actions import grant
from handraise.engine.actions.checks import has_spent_link
from handraise.engine.actions.signing import needs_passkey
from handraise.engine.actions.void import yes_sayers
from handraise.engine.approvers.eligibility import eligible, progress, rules_of, waiting_for
from handraise.engine.approvers.progress import chain_of
from handraise.engine.lifecycle import verbs_open_to
from handraise.model.case import LEARNED_BASIS, Case
from handraise.model.commands import Actor
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.privacy.cases import masked, without_personal_data
from handraise.privacy.invisible import one_line, visible
from handraise.store.coordination.stops import stop_of
from handraise.store.requests.lookup import find_timeline
from handraise.util import exact_json
from handraise.util.diffs import is_diff
from handraise.util.durations import duration
from handraise.util.problem import Problem

_COMPACT_JSON = 60
# Each of these took whatever was in the Note box, so the draft of that note is spent.
_WITH_A_NOTE = (
    "approval",
    "edited",
    "grace_began",
    "note",
    "escalated",
    "handed_over",
    "taken_back",
    "revoked",
)


def banner(visit: Visit, case: Case, person: str) -> str:
    """Where a masked case stands, in the words of its cards."""
    return wording.banner(case, visit.setup, times.reader(visit, person, "countdown"))


def sheet(visit: Visit, real: Case, actor: Actor, problem: Problem | None = None) -> dict[str, Any]:
    """With `problem`, the form holds what was typed, and the errors."""
    case, router, now = masked(real), visit.setup.router, visit.now
    if not (actor.signed_in or case.is_open):
        # Once there is nothing to decide, a link that may have been forwarded shows no more than its mail.
        case = without_personal_data(case)
    request, decision, person = case.request, case.decision, actor.person
    is_eligible = person in eligible(real, router, now)
    is_undecided = case.is_open and not case.grace
    events = find_timeline(visit.commands.store, case.id)
    waiting = waiting_for(real, router, now)
    suggested, proposed = request.suggested, proposed_in(real)
    typed = visit.form if problem else {}
    if typed.get("revision") != str(case.revision):
        typed = {"feedback": typed.get("feedback", "")}
    reader = times.reader(visit, person)
    values = {
        "case": case,
        "request": request,
        "viewer": person,
        "banner": banner(visit, case, person),
        "facts": _lines(visit, case, case.args, earlier_values(case)),
        # That the lines which a diff leaves out are unchanged is only the agent's word.
        "whole_texts": {
            one_line(name): visible(value)
            for name, value in case.args.items()
            if name in request.before and isinstance(value, str) and "\n" in value
        },
        "attachment": part_of(visit, real) if actor.signed_in or case.is_open else None,
        "preview": _lines(visit, case, previewed(request, visit.locale)),
        "context": _lines(visit, case, request.context),
        "signals": [] if proposed else _lines(visit, case, request.signals),
        "answer": _lines(visit, case, (decision and decision.values) or {}),
        "suggested": _lines(visit, case, suggested) if isinstance(suggested, dict) else [],
        "options": options_of(request),
        "controls": controls_of(visit, real),
        "waiting": waiting,
        "kind": kind_of(request),
        "quorums": progress(real, router, now) if case.is_open and kind_of(request).permits else [],
        "can_decide": is_undecided and is_eligible and not has_spent_link(real, actor),
        # A colleague's yes is waiting out its grace, and a no still stops it.
        "can_object": bool(case.is_open and case.grace)
        and is_eligible
        and person not in yes_sayers(real)
        and not has_spent_link(real, actor),
        "counted": is_undecided and any(each.person == person for each in case.approvals),
        "is_spent": is_undecided and is_eligible and has_spent_link(real, actor),
        "turn": sum(each.by == person and each.type in _WITH_A_NOTE for each in events),
        "verbs": [each for each in verbs_open_to(actor, real, router, now) if each.name != "comment"],
        "people_for": lambda field: field.people(real, router, now, person),
        "grant_offer": _grant_offer(visit, real, case, person) if actor.signed_in else None,
        "grant_lines": wording.grant_lines(case, None, visit.setup, reader),
        "stages": chain_of(real, router, now),
        "stand_ins": stand_ins(real, router, reader, now),
        "needs_passkey": needs_passkey(real, router),
        "needs_reason": any(rule.require_reason for rule in rules_of(real, router)),
        "ends_more": _ends_more(visit, real),
        "typed": typed,
        "timeline": events,
        "is_proposal": proposed is not None,
        "learned": learned_from(visit.commands.store, visit.setup, real, now),
        "stop": stop_of(visit.commands.store, (proposed or real).agent),
        "errors": errors_of(visit, real, problem) if problem else {},
    }
    if problem is not None:
        values["notices"] = [Notice("no", refusal_text(visit, real, problem))]
    return values


def _ends_more(visit: Visit, case: Case) -> str:
    if case.basis.startswith(LEARNED_BASIS):
        return visit.say(
            "Taking this back, or undoing it, also revokes the learned rule that let it through."
        )
    if case.live_grant or (case.decision and case.decision.grant):
        return visit.say("Taking this back, or undoing it, also ends its grant.")
    return ""


def _grant_offer(visit: Visit, real: Case, case: Case, person: str) -> dict[str, Any] | None:
    if (rule := grant.offer_to(real, person, visit.setup.router, visit.now)) is None or rule.grants is None:
        return None
    return {
        "covers": grant_wording.covers(case, rule.grants.same, visit.setup.router).text(visit.locale),
        "lengths": {f"{n}s": duration(n).text(visit.locale) for n in grant.lengths(rule)},
        "usual": f"{grant.usual_length(rule)}s",
        "terms": grant.terms_of(rule),
    }


def _lines(
    visit: Visit, case: Case, values: Mapping[str, Any], earlier: Mapping[str, Any] | None = None
) -> list[Fact]:
    """A card's lines, uncut. Each has a cell of its own here, so line breaks can stay."""

    def spread(fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _indented(value) for name, value in fields.items()}

    formats = formats_of(visit.setup, case)
    facts = facts_of(spread(values), formats, visit.locale, private=True, earlier=spread(earlier or {}))
    return [
        each
        if is_diff(each.value)
        else replace(
            each,
            value=each.value.replace(" ⏎ ", "\n"),
            before=each.before and each.before.replace(" ⏎ ", "\n"),
        )
        for each in facts
    ]


def _indented(value: Any) -> Any:
    if isinstance(value, dict | list) and len(text := exact_json.dumps(value)) > _COMPACT_JSON:
        return msgspec.json.format(text, indent=2)
    return value


def screenshot_response(visit: Visit, case: Case) -> Response:
    picture = case.screenshot
    png = picture and visit.commands.store.screenshots.get(
        picture.digest if "original" in visit.query else picture.marked
    )
    if png is None:
        raise Problem(404, "not_found", visit.say("This request has no screenshot, or it has expired."))
    return Response(png, media_type="image/png")
