"""Who may decide a case now, and whether enough of them have."""

from collections.abc import Sequence

from handraise.core.case import Case, Track
from handraise.core.policy import Policy
from handraise.core.problem import Problem
from handraise.core.rule import Rule


def rule_of(case: Case, name: str, policy: Policy) -> Rule | None:
    return Rule.model_validate(case.own_rule) if case.own_rule else policy.rule(name)


def governing(case: Case, policy: Policy) -> list[tuple[Track, Rule]]:
    """Each track with its rule as the config states it now.

    Where the config has lost them all, the rule that matches today stands in, so a renamed rule
    strands nothing.
    """
    found = [(track, rule) for track in case.tracks if (rule := rule_of(case, track.rule, policy))]
    if found or not case.tracks:
        return found
    try:
        rule = policy.match(case.agent, case.request, case.request.args, case.created_at)
    except Problem:
        return []
    return [(Track(rule.name), rule)]


def rules_of(case: Case, policy: Policy) -> list[Rule]:
    return [rule for _, rule in governing(case, policy)]


def permitted(case: Case, rule: Rule, names: Sequence[str], policy: Policy, now: float) -> list[str]:
    people = policy.people(names, now)
    return people if rule.allow_requester else [each for each in people if each != case.request.requester]


def eligible_on(case: Case, track: Track, rule: Rule, policy: Policy, now: float) -> list[str]:
    names = [name for step in rule.ladder[: track.reached + 1] for name in step.to]
    return permitted(case, rule, names, policy, now)


def eligible(case: Case, policy: Policy, now: float) -> list[str]:
    people = (eligible_on(case, track, rule, policy, now) for track, rule in governing(case, policy))
    return list(dict.fromkeys(person for group in people for person in group))


def counted(case: Case, track: Track, rule: Rule, policy: Policy, now: float) -> list[str]:
    """The approvers who count towards this rule's quorum, at most as many as it needs."""
    allowed = eligible_on(case, track, rule, policy, now)
    approvers = [each.person for each in case.approvals if each.person in allowed]
    if isinstance(rule.approvals, int):
        return approvers[: rule.approvals]
    seats = [policy.people([role], now) for role, count in rule.approvals.items() for _ in range(count)]
    seated = seat(approvers, seats)
    return [person for person in approvers if person in seated]


def seat(people: Sequence[str], seats: Sequence[Sequence[str]]) -> set[str]:
    """The most people who can each take a seat of their own. Someone with two roles fills only one."""
    holder: dict[int, str] = {}

    def place(person: str, tried: set[int]) -> bool:
        for index, members in enumerate(seats):
            if person in members and index not in tried:
                tried.add(index)
                if index not in holder or place(holder[index], tried):
                    holder[index] = person
                    return True
        return False

    return {person for person in people if place(person, set())}


def progress(case: Case, policy: Policy, now: float) -> list[tuple[Rule, list[str]]]:
    return [(rule, counted(case, track, rule, policy, now)) for track, rule in governing(case, policy)]


def waiting_for(case: Case, policy: Policy, now: float) -> list[str]:
    """The eligible people whose answer is still of use."""
    if not case.is_open:
        return []
    done = {each.person for each in case.approvals}
    rules = governing(case, policy)
    unmet = [(t, rule) for t, rule in rules if len(counted(case, t, rule, policy, now)) < rule.needed]
    if not unmet:
        # A reload lowered the quorum. That approves nothing, so it takes one more click.
        return eligible(case, policy, now)
    people = (person for t, rule in unmet for person in eligible_on(case, t, rule, policy, now))
    return [person for person in dict.fromkeys(people) if person not in done]


def has_later_people(case: Case, track: Track, rule: Rule, policy: Policy, now: float) -> bool:
    names = [name for step in rule.ladder[track.step + 1 :] for name in step.to]
    return bool(permitted(case, rule, names, policy, now))


def can_escalate(case: Case, policy: Policy, now: float) -> bool:
    rules = governing(case, policy)
    return case.is_open and any(has_later_people(case, track, rule, policy, now) for track, rule in rules)
