"""What a closed case says about the agent. Only people's answers are evidence."""

from typing import Any, Literal, NamedTuple

from handraise.model.case import YES, Case, Revocation, Status, Undo
from handraise.model.kinds import kind_of
from handraise.util import exact_json
from handraise.util.memo import last_result

_ANSWERS = ("approved", "answered", "rejected", "returned")


class PeoplesAnswer(NamedTuple):
    """How people closed a case. It stays their answer, whatever is taken back later."""

    status: Status  # as they gave it
    at: float
    clicks: dict[str, float]  # when each of them gave their part
    is_changed: bool  # they edited or corrected what the agent proposed
    is_regretted: bool


@last_result
def peoples_answer(case: Case) -> PeoplesAnswer | None:
    """None where a rule, a grant, the clock or the agent closed it, and while it is open."""
    decision, status = case.decision, case.status
    if decision is None or not decision.by or by_grant(case):
        return None
    if decision.revocation is not None:
        status = "approved" if kind_of(case.request).permits else "answered"
    if status not in _ANSWERS:
        return None
    times = {each.person: each.at for each in case.approvals} if status in YES else {}
    return PeoplesAnswer(
        status,
        decision.at,
        {person: times.get(person, decision.at) for person in decision.by},
        bool(case.editors) or is_corrected(case),
        regret_of(case) is not None,
    )


def regret_of(case: Case) -> Undo | Revocation | None:
    """A person took back or undid the yes that closed it, whoever or whatever gave that yes."""
    return case.regret if case.regret and case.regret.via != "rule" else None


def has_regret(case: Case) -> bool:
    """A person took a yes to it back, before or after it closed, or undid one."""
    return bool(case.taken_back) or regret_of(case) is not None


def by_people(case: Case) -> bool:
    """Whether it holds people's answer. Taking a yes back erases what was chosen or filled in."""
    return case.status in _ANSWERS and peoples_answer(case) is not None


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
    """A person's yes, with nothing changed or taken back: True, an option's id or a form's values."""
    decision = case.decision
    if decision is None or not by_people(case) or case.status not in YES:
        return None
    if case.editors or case.taken_back or is_corrected(case):
        return None
    return kind_of(case.request).given(decision)


def is_corrected(case: Case) -> bool:
    fix = case.decision.correction if case.decision else None
    return fix is not None and (fix.point is not None or fix.label not in (None, case.request.suggested))


def agreed(case: Case) -> bool | None:
    """Whether people took what the agent proposed, unchanged, and kept to it. None if a side said nothing."""
    request, answer = case.request, peoples_answer(case)
    proposed = kind_of(request).proposed(request)
    if proposed is None or (answer is None and not case.taken_back):
        return None
    if has_regret(case):
        return False
    return exact_json.same(plain_answer(case), proposed) if by_people(case) else None
