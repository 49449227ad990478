"""One quorum, now: whose seats it has, who may fill each, and whose approval counts.

A seat belongs to its holder, whom a step names. A deputy, or someone who was handed the request, may
fill it in the holder's place. Nobody has a part in two seats, in one stage or across stages.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from handraise.engine.policy import Policy
from handraise.engine.rule import Lookup, Rule, Step
from handraise.model.case import Case, Track
from handraise.model.kinds import kind_of
from handraise.util.problem import Problem


def named(case: Case, rule: Rule, to: Sequence[str | Lookup], policy: Policy, now: float) -> list[str]:
    """A lookup that has stopped working since the case opened names nobody."""
    people: list[str] = []
    for each in to:
        if isinstance(each, str):
            people += policy.people([each], now)
            continue
        with suppress(Problem):
            people += policy.look_up(rule, each, case, now)
    return list(dict.fromkeys(people))


def seat(people: Sequence[str], seats: Sequence[Collection[str]]) -> set[str]:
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


class Quorum:
    def __init__(self, case: Case, track: Track, rule: Rule, policy: Policy, now: float) -> None:
        """`rule` is at the track's stage."""
        self.track, self.rule = track, rule
        self._case, self._policy, self._now = case, policy, now
        self._requester = self._key(case.request.requester or "")
        self._spent = {
            self._key(person)
            for stage, filled in track.passed.items()
            for person in (*filled, *filled.values())
            if stage != track.stage
        }
        self._handed = {self._key(each.by): self._key(each.to) for each in case.hand_overs}
        self._away = set(policy.away_now(now))
        self._last: tuple[object, list[str]] = (), []  # most calls are about the same step
        self._roles = [
            set(policy.people([role], now))
            for role, count in (rule.approvals.items() if isinstance(rule.approvals, dict) else ())
            for _ in range(count)
        ]
        self.holders = self.holders_in(rule.ladder[: track.reached + 1])
        self._filled = self._approvals()
        self._answered = {*self._filled, *self._filled.values()}
        seated = self._seated(list(self._filled))
        # Approver -> holder, for as many as the quorum needs.
        self.counted = {person: holder for holder, person in self._filled.items() if holder in seated}
        self.is_met = len(self.counted) >= rule.needed
        self._moved = self._moved_seats() if self._away or self._handed else {}

    def _key(self, name: str) -> str:
        """Someone whom two sources name may have changed key since the case noted them."""
        return self._policy.person_named(name) or name if name else ""

    def holders_in(self, steps: Sequence[Step]) -> list[str]:
        barred = self._spent if self.rule.allow_requester else {*self._spent, self._requester}
        if (to := tuple(each for step in steps for each in step.to)) != self._last[0]:
            people = named(self._case, self.rule, to, self._policy, self._now)
            self._last = to, [each for each in people if each not in barred]
        return self._last[1]

    def _approvals(self) -> dict[str, str]:
        """Holder -> approver."""
        filled: dict[str, str] = {}
        for approval in self._case.approvals:
            if self.track.stage and approval.stages.get(self.track.rule) != self.track.stage:
                continue
            if self.rule.require_passkey and not approval.signed:  # given before the rule asked for one
                continue
            person, other = self._key(approval.person), self._key(approval.on_behalf_of or "")
            holder = other if other in self.holders and self._may_stand_for(person, other) else person
            is_free = {person, holder}.isdisjoint({*filled, *filled.values(), *self._spent})
            if holder in self.holders and is_free and self._policy.people([person], self._now):
                filled[holder] = person
        return filled

    def _may_stand_for(self, person: str, holder: str) -> bool:
        """Whatever let them stand in must still hold. The holder's return alone takes no yes away."""
        was_handed = self._handed.get(holder) == person
        return self._policy.deputy_of(holder) == person or (
            was_handed and person in self._policy.people(self.rule.hand_over_to, self._now)
        )

    def _seated(self, holders: list[str]) -> Collection[str]:
        return seat(holders, self._roles) if self._roles else holders[: self.rule.needed]

    def has_answered(self, person: str) -> bool:
        return person in self._answered

    def may_stand_in(self, person: str) -> bool:
        return (
            person not in (self._requester, *self._spent, *self._handed)
            and person not in self._away
            and bool(self._policy.people([person], self._now))
        )

    def receivers(self, holder: str) -> list[str]:
        """Those to whom this holder may hand the request over."""
        people = [self._policy.deputy_of(holder), *self._policy.people(self.rule.hand_over_to, self._now)]
        return [each for each in dict.fromkeys(people) if each and each != holder and self.may_stand_in(each)]

    def _receiver(self, holder: str) -> str | None:
        receiver = self._handed.get(holder)
        return receiver if receiver and receiver in self.receivers(holder) else None

    def asked_for(self, holder: str) -> str | None:
        """Who is asked to fill this seat."""
        if (receiver := self._receiver(holder)) or holder not in self._away:
            return receiver or holder
        deputy = self._policy.deputy_of(holder)
        return deputy if deputy and self.may_stand_in(deputy) else None

    def _moved_seats(self) -> dict[str, list[str]]:
        """Who may fill each seat that is not its holder's alone.

        Someone who is away may still answer. Someone who handed it over may not.
        """
        moved = (each for each in self.holders if each in self._away or each in self._handed)
        return {each: [*filter(None, (self._receiver(each) or each, self.asked_for(each)))] for each in moved}

    @property
    def eligible(self) -> list[str]:
        if not self._moved:
            return self.holders
        return list(
            dict.fromkeys(each for holder in self.holders for each in self._moved.get(holder, [holder]))
        )

    def helps(self, holder: str) -> bool:
        if not self._roles or self.is_met or not kind_of(self._case.request).permits:
            return True
        return len(self._seated([*self._filled, holder])) > len(self.counted)

    def of_use(self, holders: Iterable[str]) -> list[str]:
        """Those to ask for these seats, leaving out whoever could not bring the quorum nearer."""
        people: Iterable[str | None] = (
            each for each in holders if each not in self._answered and self.helps(each)
        )
        if self._away or self._handed:
            people = dict.fromkeys(each and self.asked_for(each) for each in people)
        return [each for each in people if each and each not in self._answered]

    def of_use_in(self, steps: Sequence[Step]) -> list[str]:
        return self.of_use(self.holders_in(steps))

    def seat_for(self, person: str) -> str | None:
        """The holder of the seat that this person's approval would fill: their own, if that helps."""
        holders = [holder for holder, people in self._moved.items() if person in people]
        holders += [person] if person not in self._moved and person in self.holders else []
        free = [] if self.has_answered(person) else [each for each in holders if not self.has_answered(each)]
        return max(free, key=lambda holder: (self.helps(holder), holder == person), default=None)
