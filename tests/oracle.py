"""Whether an agent may act, worked out from the manual alone. It shares no code with the engine.

It is told what was accepted, and keeps its own books. It is an upper bound: it demands no yes.
"""

from dataclasses import dataclass, field
from itertools import permutations, takewhile


@dataclass
class Company:
    """The config and the people of one moment."""

    members: dict[str, set[str]]  # by role
    deputies: dict[str, str]
    stages: list[tuple[str, str, int]]  # each one's name, role and quorum
    receivers: str  # the role that may be handed a request
    left: set[str] = field(default_factory=set)
    away: set[str] = field(default_factory=set)
    denies: bool = False
    stopped: bool = False

    def holders(self, role):
        return self.members[role] - self.left


@dataclass
class Books:
    """Of one request."""

    requester: str | None = None
    yeses: list[tuple[str, str, str]] = field(default_factory=list)  # person, holder, stage
    handed: dict[str, str] = field(default_factory=dict)
    passed: dict[str, set[str]] = field(default_factory=dict)  # by stage, all who had a part in it

    def may_answer(self, company, person, holder, stage):
        role = next(role for name, role, _ in company.stages if name == stage)
        stands_in = (holder in company.away and company.deputies.get(holder) == person) or self.handed.get(
            holder
        ) == person
        return (
            holder in company.holders(role) and person not in company.left and (person == holder or stands_in)
        )

    def counts(self, company, person, holder, role):
        if (
            self.requester in (person, holder)
            or person in company.left
            or holder not in company.holders(role)
        ):
            return False
        was_handed = self.handed.get(holder) == person and person in company.holders(company.receivers)
        return person == holder or company.deputies.get(holder) == person or was_handed

    def has_quorum(self, company, stage):
        _, role, quorum = next(each for each in company.stages if each[0] == stage)
        names = list(takewhile(stage.__ne__, (name for name, _, _ in company.stages)))
        spent = set().union(*(people for name, people in self.passed.items() if name in names))
        seats = {
            frozenset((person, seat))
            for person, holder, given_in in self.yeses
            for seat in (holder, person)
            if given_in == stage and self.counts(company, person, seat, role) and not spent & {person, seat}
        }
        return any(
            sum(map(len, some)) == len(frozenset().union(*some)) for some in permutations(seats, quorum)
        )

    def take_back(self, people):
        self.yeses = [each for each in self.yeses if each[0] not in people]
        self.passed = {name: those for name, those in self.passed.items() if self._still(name, those)}

    def _still(self, stage, those):
        return those <= {each for *pair, given_in in self.yeses if given_in == stage for each in pair}

    def is_enough(self, company, closing_stage):
        """Every stage but the one that closes it was passed, and that one has its quorum now."""
        earlier = [name for name, _, _ in company.stages if name != closing_stage]
        return (
            not company.denies
            and self.passed.keys() >= set(earlier)
            and self.has_quorum(company, closing_stage)
        )


@dataclass
class GrantBook:
    giver: str
    stages: list[tuple[str, str, int]]  # as they were when it was given
    until: float
    has_ended: bool = False

    def covers(self, company, now):
        (_, role, quorum), *later = company.stages
        stands_in = any(
            company.deputies.get(each) == self.giver for each in company.holders(role) & company.away
        )
        may_decide = self.giver not in company.left and (self.giver in company.holders(role) or stands_in)
        is_in_force = not self.has_ended and now < self.until and company.stages == self.stages
        return is_in_force and may_decide and quorum == 1 and not (later or company.denies or company.stopped)
