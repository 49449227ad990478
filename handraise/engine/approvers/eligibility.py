"""Who may decide a case now, and whether enough of them have."""

from contextlib import suppress

from handraise.engine.approvers.quorum import Quorum
from handraise.engine.approvers.stages import standing
from handraise.engine.policy import Policy
from handraise.engine.rule import Rule
from handraise.model.case import Case, Track
from handraise.util.memo import last_result
from handraise.util.problem import Problem


def rule_of(case: Case, name: str, policy: Policy) -> Rule | None:
    return Rule.model_validate(case.own_rule) if case.own_rule else policy.rule(name)


@last_result
def governing(case: Case, policy: Policy) -> list[tuple[Track, Rule]]:
    """Each track with its rule as the config states it now, at the stage that the track has reached.

    While the config lacks the first rule, the one that matches today stands in, so a renamed rule
    strands nothing.
    """
    found = [(track, rule) for track in case.tracks if (rule := rule_of(case, track.rule, policy))]
    if not case.tracks or (found and found[0][0] is case.tracks[0]):
        found = [(track, rule) for track, rule in found if not track.stands_in]
    elif not any(track.stands_in for track, _ in found):
        with suppress(Problem):
            rule = policy.match(case.agent, case.request, case.request.args, case.created_at)
            if all(track.rule != rule.name for track, _ in found):
                found.append((Track(rule.name, stands_in=True), rule))
    return [standing(case, track, rule, policy) for track, rule in found]


def rules_of(case: Case, policy: Policy) -> list[Rule]:
    return [rule for _, rule in governing(case, policy)]


@last_result
def quorums(case: Case, policy: Policy, now: float) -> list[Quorum]:
    return [Quorum(case, track, rule, policy, now) for track, rule in governing(case, policy)]


def eligible(case: Case, policy: Policy, now: float) -> list[str]:
    return list(dict.fromkeys(person for seats in quorums(case, policy, now) for person in seats.eligible))


def is_admin(person: str, policy: Policy, now: float) -> bool:
    return person in policy.people(["admin"], now)


def seers(case: Case) -> set[str]:
    """Those who may see this case whatever their roles are now: they were asked or told, or may undo it."""
    told = [each.person for each in case.destinations]
    undoer = case.request.requester if case.request.undo_for is not None else None
    return {each for each in (*case.asked, *told, undoer) if each is not None}


def may_see(case: Case, person: str, policy: Policy, now: float) -> bool:
    return policy.is_active(person) and (
        person in seers(case)
        or policy.sees_all(person, now)
        or (case.is_open and person in eligible(case, policy, now))
    )


def progress(case: Case, policy: Policy, now: float) -> list[tuple[Rule, list[str]]]:
    return [(seats.rule, list(seats.counted)) for seats in quorums(case, policy, now)]


def waiting_for(case: Case, policy: Policy, now: float) -> list[str]:
    """The eligible people whose answer is still of use."""
    if not case.is_open or case.grace:
        return []
    unmet = [seats for seats in quorums(case, policy, now) if not seats.is_met]
    if not unmet:
        # A reload lowered the quorum. That approves nothing, so it takes one more click.
        return eligible(case, policy, now)
    return list(dict.fromkeys(person for seats in unmet for person in seats.of_use(seats.holders)))


def on_behalf_of(found: list[Quorum], person: str) -> str | None:
    """In whose place this person would answer, unless it is their own."""
    by_need = sorted(found, key=lambda seats: seats.is_met)
    holder = next(filter(None, (seats.seat_for(person) for seats in by_need)), None)
    return None if holder == person else holder


def has_later_people(seats: Quorum) -> bool:
    return bool(seats.of_use_in(seats.rule.ladder[seats.track.step + 1 :]))


def can_escalate(case: Case, policy: Policy, now: float) -> bool:
    return case.is_open and not case.grace and any(map(has_later_people, quorums(case, policy, now)))
