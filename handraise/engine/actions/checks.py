"""May this person act on this case now? If not, the words that say why."""

from functools import reduce

from handraise.engine.actions import void
from handraise.engine.approvers.eligibility import eligible, rule_of, rules_of
from handraise.engine.change import Change
from handraise.engine.policy import Policy
from handraise.model.case import Case, Decision
from handraise.model.commands import Actor
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem


def _deciders(decision: Decision, policy: Policy) -> Phrase | str:
    name = policy.display_name
    people = [
        Phrase("{who} (for {other})", who=name(each), other=name(decision.on_behalf_of[each]))
        if each in decision.on_behalf_of
        else name(each)
        for each in decision.by
    ]
    return reduce(
        lambda first, second: Phrase("{first}, {second}", first=first, second=second), people or [""]
    )


def decision_phrase(decision: Decision, policy: Policy) -> Phrase:
    who = _deciders(decision, policy)
    if decision.revocation is not None:
        return Phrase("Approval taken back by {who}", who=policy.display_name(decision.revocation.by))
    if decision.withdrawn is not None:
        return {
            "replaced": Phrase("Withdrawn: the agent replaced it with a new request"),
            "task_ended": Phrase("Withdrawn: its task has ended"),
        }[decision.withdrawn]
    if decision.status == "cancelled":
        return Phrase("Task stopped by {who}", who=who) if who else Phrase("Withdrawn by the agent")
    if decision.grant is not None:
        return Phrase("Approved under a grant of {who}", who=who)
    if who:
        return {
            "approved": Phrase("Approved by {who}", who=who),
            "rejected": Phrase("Rejected by {who}", who=who),
            "answered": Phrase("Answered by {who}", who=who),
            "returned": Phrase("Sent back by {who}", who=who),
        }[decision.status]
    return {
        "approved": Phrase("Went ahead under a rule"),
        "answered": Phrase("Answered by a rule"),
        "rejected": Phrase("Refused by a rule"),
        "skipped": Phrase("Skipped: nobody answered in time"),
        "expired": Phrase("Expired: nobody answered in time"),
        "noted": Phrase("For your information"),
        "abstained": Phrase("Left to the agent's own permissions"),
    }[decision.status]


def counted_phrase(case: Case, person: str) -> Phrase:
    """For someone whose yes left the case open, and began no grace."""
    if person in void.yes_sayers(case):
        return Phrase("Your approval is counted. It needs someone else's too.")
    if person in case.editors:
        return Phrase(
            "Your changes are recorded, but not your approval. They start again from the first stage,"
            " and you must approve them when they reach yours."
        )
    return Phrase("Your approval is not counted, since it is not your turn. Others are being asked.")


def require_open(case: Case, policy: Policy) -> None:
    if case.decision is not None:
        detail = Phrase("This is already closed. {outcome}.", outcome=decision_phrase(case.decision, policy))
        raise Problem(409, "closed", detail, request_status=case.status, by=case.decision.by)


def require_eligible(case: Case, person: str, policy: Policy, now: float) -> None:
    people = eligible(case, policy, now)
    if person in people:
        return
    who = ", ".join(map(policy.display_name, people))
    if not people:
        detail = Phrase("Nobody can decide this at the moment. Ask an admin to check its rule.")
    elif any(person in filled for track in case.tracks for filled in track.passed.values()):
        detail = Phrase("You approved an earlier stage. It is now up to {who}.", who=who)
    elif person == case.request.requester:
        detail = Phrase("The agent acts for you, so someone else must decide: {who}.", who=who)
    else:
        detail = Phrase("You cannot decide this. These people can: {who}.", who=who)
    raise Problem(403, "not_eligible", detail, eligible=people)


def needs_sign_in(case: Case, policy: Policy) -> bool:
    rules = [rule_of(case, case.rule, policy), *rules_of(case, policy)]
    return case.request.risk == "critical" or any(rule and rule.require_sign_in for rule in rules)


def has_spent_link(case: Case, actor: Actor) -> bool:
    """A mail can be forwarded, so its link gives one answer to a revision."""
    taken_back = (
        each.person for each in case.voided if (each.by, each.revision) == (each.person, case.revision)
    )
    return not actor.signed_in and actor.person in (*void.yes_sayers(case), *taken_back)


def require_sign_in(change: Change, actor: Actor) -> None:
    if not actor.signed_in and needs_sign_in(change.case, change.policy):
        raise Problem(403, "sign_in", Phrase("This request needs a real sign-in; a link is not enough."))


def require_approver(change: Change, actor: Actor) -> None:
    require_open(change.case, change.policy)
    require_eligible(change.case, actor.person, change.policy, change.now)
