"""Finds a rule worth proposing in people's answers, and tries it on the past."""

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct

from handraise.engine.rule import Rule
from handraise.model.case import Case
from handraise.model.request import options_of
from handraise.privacy.masking import without_secrets
from handraise.routing.autonomy.answers import by_people, plain_answer
from handraise.routing.autonomy.budget import period
from handraise.routing.autonomy.learned import LearnedRule, Sort, Span, situations
from handraise.routing.autonomy.settings import LearningSettings
from handraise.util import exact_json

# A run of equal answers turns up by luck where people are divided, so the rest must agree too.
_AGREEMENT = 0.9
_FEW_VALUES = 5
# An admin must be able to read the whole of a proposal.
_MOST_BYTES = 2000


class Trial(Struct):
    """What a rule would have done to the past requests that people answered."""

    agreed: int = 0
    overruled: int = 0  # people answered otherwise
    still_asked: int = 0  # beyond its bounds or its cap


def candidate(
    rule_id: str, answered: Sequence[Case], rule: Rule, settings: LearningSettings, timezone: ZoneInfo
) -> LearnedRule | None:
    """`answered` are the latest cases in the situation `rule_id`, newest first."""
    agent, request = answered[0].agent, answered[0].request
    sorts: dict[str, Sort] = {id: sort for sort, id in situations(agent, request, rule, settings).items()}
    if (sort := sorts.get(rule_id)) is None or (answer := plain_answer(answered[0])) is None:
        return None
    # A yes with a note, such as "only this once", is not one to repeat without its note.
    alike = [exact_json.same(plain_answer(case), answer) and not _has_note(case) for case in answered]
    run = answered[: [*alike, False].index(False)]
    needed = settings.same_answers if sort == "answer" else settings.clean_approvals
    if len(run) < needed or sum(alike) < _AGREEMENT * len(alike):
        return None
    fields: dict[str, Any]
    if sort == "answer":
        fields = {
            "title": request.title,
            "args": request.args,
            "answer": answer,
            "cap": settings.times_per_task,
        }
        shown = [request.title, request.args, answer, [each.label for each in options_of(request)]]
    elif (spans := _spans(run)) is None:
        return None
    else:
        days = Counter(period("day", case.created_at, timezone) for case in run)
        fields = {"spans": spans, "cap": max(days.values())}
        shown = [{name: span.values for name, span in spans.items()}]
    kept = [shown, request.args]
    if without_secrets(kept) != kept or len(exact_json.encode(shown)) > _MOST_BYTES:
        return None
    return LearnedRule(
        id=rule_id,
        sort=sort,
        agent=agent,
        action=request.action,
        risk=request.risk,
        rule=rule.name,
        rule_digest=rule.digest,
        evidence=len(run),
        lasts=settings.lasts,
        **fields,
    )


def _has_note(case: Case) -> bool:
    return bool(case.decision and case.decision.feedback)


def _spans(run: Sequence[Case]) -> dict[str, Span] | None:
    """Bounds no wider than what people approved. None where the arguments have no steady shape."""
    names = run[0].args.keys()
    if any(case.args.keys() != names for case in run):
        return None
    spans = {}
    for name in names:
        values = list({exact_json.digest(case.args[name]): case.args[name] for case in run}.values())
        if all(map(exact_json.is_number, values)):
            numbers = [Decimal(str(each)) for each in values]
            spans[name] = Span(least=min(numbers), most=max(numbers))
        elif len(values) <= _FEW_VALUES:
            spans[name] = Span(values)
        elif all(isinstance(each, str) for each in values):
            spans[name] = Span()
        else:
            return None
    return spans


def try_out(
    learned: LearnedRule, past: Iterable[Case], rule: Rule, settings: LearningSettings, timezone: ZoneInfo
) -> Trial:
    """`past` comes oldest first."""
    alike = (
        case
        for case in past
        if (case.agent, case.request.action, case.rule) == (learned.agent, learned.action, rule.name)
        and by_people(case)
        and learned.id in situations(case.agent, case.request, rule, settings).values()
    )
    trial, used = Trial(), Counter[str]()
    for case in alike:
        counter = learned.charge(case.request, case.created_at, timezone).counter
        if not learned.covers(case.request) or used[counter] >= learned.cap:
            trial.still_asked += 1
            continue
        used[counter] += 1
        if exact_json.same(plain_answer(case), learned.answer if learned.sort == "answer" else True):
            trial.agreed += 1
        else:
            trial.overruled += 1
    return trial
