"""The last look at a yes. Whatever is about to let an agent act asks here, with the config as it is now."""

from typing import Literal, NamedTuple

from handraise.engine.actions.grant import decides_alone
from handraise.engine.approvers.eligibility import quorums
from handraise.engine.approvers.stages import has_next_stage
from handraise.engine.policy import Policy
from handraise.engine.rule import Rule
from handraise.model.case import Case, Grant
from handraise.model.kinds import kind_of
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem


class Objection(NamedTuple):
    # denied: a rule forbids it. short: this yes is not, or no longer, enough.
    kind: Literal["denied", "short"]
    reason: Phrase


def todays_rule(case: Case, policy: Policy) -> Rule:
    return policy.match(case.agent, case.request, case.args, case.created_at)


def denial(rule: Rule) -> Phrase:
    return Phrase("The rule {rule} forbids these values.", rule=rule.name)


def objection(
    case: Case, by: list[str], policy: Policy, now: float, grant: Grant | None = None
) -> Objection | None:
    """Why the yes of these people, or of this grant, must not count. A doubt is an objection too."""
    short = Objection(
        "short", Phrase("The rules or the people have changed, so this yes is no longer enough.")
    )
    if not case.own_rule:
        try:
            rule = todays_rule(case, policy)
        except Problem as problem:
            return Objection("short", problem.detail)
        if rule.autonomy == "deny":
            return Objection("denied", denial(rule))
        if grant is not None:
            return None if decides_alone(case, rule, grant, policy, now) else short
        if rule.asks and all(track.rule != rule.name for track in case.tracks):
            return short
    found = quorums(case, policy, now)
    if not found or any(has_next_stage(case, each.track, each.rule, policy) for each in found):
        return short
    if kind_of(case.request).permits:
        return None if all(each.is_met for each in found) else short
    people = {policy.person_named(each) or each for each in by}
    return None if any(people.intersection(each.eligible) for each in found) else short
