"""Giving one's seat in a request to someone else."""

from collections.abc import Mapping

from handraise.engine.actions.checks import require_approver
from handraise.engine.approvers import escalation
from handraise.engine.approvers.eligibility import quorums
from handraise.engine.change import Change
from handraise.engine.policy import Policy
from handraise.model.case import Case, HandOver
from handraise.model.commands import Actor
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid_fields


def receivers(case: Case, policy: Policy, now: float, person: str | None) -> list[str]:
    """Those to whom this person could hand it over; with None, those to whom anyone could.

    Only the holder of a seat can, so nobody passes on what was passed to them.
    """
    found = (
        receiver
        for seats in (quorums(case, policy, now) if case.is_open and not case.grace else ())
        for holder in set(seats.eligible).intersection(seats.holders)
        if person in (None, holder) and not seats.has_answered(holder)
        for receiver in seats.receivers(holder)
        if not seats.has_answered(receiver)
    )
    return sorted(set(found))


def admit(change: Change, actor: Actor) -> None:
    require_approver(change, actor)
    if not receivers(change.case, change.policy, change.now, actor.person):
        detail = Phrase(
            "You have nobody to hand this over to. It can go to your deputy, or to someone whom its rule"
            " names, unless you have answered or are standing in for someone yourself."
        )
        raise Problem(409, "no_receiver", detail)


def hand_over(change: Change, actor: Actor, values: Mapping[str, str]) -> None:
    case, policy = change.case, change.policy
    allowed, to = receivers(case, policy, change.now, actor.person), policy.person_named(values["to"])
    if to is None or to not in allowed:
        raise invalid_fields({"to": Phrase("Pick one of: {choices}.", choices=", ".join(allowed[:20]))})
    others = [each for each in case.hand_overs if each.by != actor.person]
    change.set(hand_overs=[*others, HandOver(actor.person, to, change.now, values.get("note"))])
    change.record("handed_over", actor.person, actor.via, to=to, text=values.get("note"))
    escalation.reconsider(change, again=to)
