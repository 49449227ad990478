"""The sentences that say which stage a case is at, and who stands in for whom."""

from handraise.bot.cards.audience import Audience
from handraise.engine.approvers.eligibility import governing, quorums
from handraise.engine.approvers.progress import chain_of
from handraise.engine.approvers.stages import stages_of
from handraise.engine.policy import Policy
from handraise.model.case import Case

_MARKS = {"approved": "✓", "current": "▸", "later": "○", "stopped": "✕"}
_MOST_STAND_INS = 4


def headlines(case: Case, policy: Policy, audience: Audience) -> list[str]:
    """For the banner of an open case."""
    lines, name = [], policy.display_name
    for track, rule in governing(case, policy) if any(each.stage for each in case.tracks) else ():
        if len(names := [stage.name for stage in stages_of(case, rule, policy)]) > 1:
            number = names.index(track.stage) + 1
            lines.append(
                audience.say(
                    "Stage {number} of {count}: {name}", number=number, count=len(names), name=track.stage
                )
            )
    for each in case.hand_overs[-1:]:
        lines.append(audience.say("{who} handed it over to {other}", who=name(each.by), other=name(each.to)))
    return lines


def chain_line(case: Case, policy: Policy, now: float) -> str:
    """As in "✓ manager (Omar) → ▸ finance". Empty without stages."""
    return " → ".join(
        f"{_MARKS[stage.status]} {stage.name}"
        + (f" ({', '.join(map(policy.display_name, stage.by))})" if stage.by else "")
        for stage in chain_of(case, policy, now)
    )


def stand_ins(case: Case, policy: Policy, audience: Audience, now: float) -> list[str]:
    name = policy.display_name
    pairs = {
        (person, holder): None
        for seats in (quorums(case, policy, now) if case.is_open else ())
        for holder in seats.holders
        if (person := seats.asked_for(holder))
        and person not in seats.holders
        and not seats.has_answered(holder)
    }
    return [
        audience.say("{who} stands in for {other}", who=name(person), other=name(holder))
        for person, holder in list(pairs)[:_MOST_STAND_INS]
    ]
