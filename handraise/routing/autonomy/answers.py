"""What a closed case says about the agent. Only people's answers are evidence."""

from typing import Any, Literal

from handraise.model.case import YES, Case
from handraise.model.kinds import kind_of
from handraise.util import exact_json

_ANSWERS = ("approved", "answered", "rejected", "returned")


def by_people(case: Case) -> bool:
    return case.status in _ANSWERS and bool(case.decision and case.decision.by) and not by_grant(case)


def by_grant(case: Case) -> bool:
    """Then nobody looked at it, though it names the grant's giver."""
    return case.decision is not None and case.decision.grant is not None


def treatment(case: Case) -> Literal["ask", "notify", "allow", "deny", "abstain"]:
    """The freedom that the case was given when it opened."""
    decision = case.decision
    if by_grant(case):
        return "allow"
    if decision is None or decision.via != "rule" or (case.status == "cancelled" and not decision.revocation):
        return "ask"
    if decision.status == "abstained":
        return "abstain"
    if decision.status == "rejected":
        return "deny"
    return "notify" if case.tracks else "allow"


def plain_answer(case: Case) -> Any:
    """A person's yes with nothing changed: True, an option's id or a form's values. Otherwise None."""
    decision = case.decision
    if decision is None or not by_people(case) or case.status not in YES:
        return None
    if case.editors or is_corrected(case):
        return None
    return kind_of(case.request).given(decision)


def is_corrected(case: Case) -> bool:
    fix = case.decision.correction if case.decision else None
    return fix is not None and (fix.point is not None or fix.label not in (None, case.request.suggested))


def agreed(case: Case) -> bool | None:
    """Whether people took what the agent proposed, unchanged. None if either side said nothing."""
    request = case.request
    proposed = kind_of(request).proposed(request)
    if proposed is None or not by_people(case):
        return None
    return exact_json.same(plain_answer(case), proposed)
