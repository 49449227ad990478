"""What would happen to a request, worked out by the life cycle itself, with nothing stored or sent."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from handraise.bot.directory.setup import Setup
from handraise.engine import lifecycle
from handraise.engine.approvers.quorum import Quorum
from handraise.engine.approvers.stages import stages_of
from handraise.engine.rule import Rule
from handraise.model.case import FORMAT, Case, Track
from handraise.model.request import Request
from handraise.model.validation import check_request
from handraise.routing.autonomy.budget import Charge
from handraise.routing.autonomy.calibration import Calibration
from handraise.routing.autonomy.evaluate import Moment, judge
from handraise.routing.autonomy.learned import LearnedRule
from handraise.routing.router import Router


class Asked(Struct, frozen=True):
    after: float  # seconds from the start of its stage
    to: list[str]
    people: list[str]
    via: list[str]


class StageForecast(Struct, frozen=True):
    name: str  # empty for a rule without stages
    approvals: int | dict[str, int]
    steps: list[Asked]

    @property
    def first(self) -> list[str]:
        return next((step.people for step in self.steps if step.people), [])


class Forecast(Struct, frozen=True):
    case: Case  # as it would open
    rule: Rule
    outcome: Literal["ask", "notify", "allow", "deny", "abstain"]


class _NoHistory:
    """Implements `routing.autonomy.evaluate.Knowledge` for an agent's first request."""

    def calibration(self, agent: str, action: str) -> Calibration:
        return Calibration()

    def learned(self, agent: str, request: Request, rule: Rule) -> Sequence[LearnedRule]:
        return ()

    def used(self, counter: str) -> Decimal:
        return Decimal(0)

    def use(self, charge: Charge, total: Decimal) -> None:
        """Each forecast has the whole budget."""


def forecast(setup: Setup, agent: str, request: Request, at: float) -> Forecast:
    """Raises the Problem with which the service would refuse it."""
    check_request(request)
    request = replace(request, requester=setup.requester_of(agent, request.requester))
    request = setup.router.classified(request)
    rule = setup.router.match(agent, request, request.args, at)
    ruling = judge(agent, request, rule, _NoHistory(), Moment(at, setup.config.timezone, picked=False))
    case = Case(
        format=FORMAT, id="", agent=agent, request=request, args=request.args, rule=rule.name, created_at=at
    )
    case = replace(case, knows_requester=setup.requester_of(agent, None) is not None)
    return Forecast(lifecycle.begin(case, rule, ruling, setup.router, at).case, rule, ruling.autonomy)


def stages_ahead(router: Router, case: Case, rule: Rule) -> Iterator[StageForecast]:
    """As if each stage began at once. Someone who must approve one stage is not asked in the next."""
    passed: dict[str, dict[str, str]] = {}
    for name in [stage.name for stage in stages_of(case, rule, router)] or [""]:
        stage, steps, after = rule.at(name), [], 0.0
        track = Track(rule.name, reached=len(stage.ladder), stage=name, passed=passed)
        for index, step in enumerate(stage.ladder):
            people = Quorum(case, track, stage, router, case.created_at + after).of_use_in([step])
            steps.append(Asked(after, step.written, people, step.via))
            after += (stage.wait_after(index, 0) or 0) if people else 0
        yield (ahead := StageForecast(name, stage.approvals, steps))
        if len(ahead.first) <= stage.needed:
            seats = Quorum(case, track, stage, router, case.created_at)
            passed = passed | {name: {each: seats.seat_for(each) or each for each in ahead.first}}
