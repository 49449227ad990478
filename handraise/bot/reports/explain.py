"""What would happen to a request, and why, without asking anyone."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from handraise.bot.config.reader import Loaded
from handraise.bot.directory.roster import read_schedule
from handraise.connectors.base import DeliveryError
from handraise.core.request import Request
from handraise.core.rule import Rule
from handraise.core.validation import check_request
from handraise.core.view import moment
from handraise.routing.calendar import BrokenCalendar
from handraise.routing.roster import Roster
from handraise.routing.router import Router


class Passed(Struct, frozen=True):
    rule: str
    when: str


class Asked(Struct, frozen=True):
    after: float  # seconds from acceptance
    to: list[str]
    people: list[str]
    via: list[str]


class Explanation(Struct, frozen=True, kw_only=True):
    at: str
    passed: list[Passed]  # the rules before it, whose `when` is false
    rule: str
    when: str | None
    autonomy: str
    approvals: int | dict[str, int]
    steps: list[Asked]
    timeout: float
    notes: list[str]


def explain(loaded: Loaded, roster: Roster, agent: str, request: Request, at: float) -> Explanation:
    """Calendars are read afresh around `at`; directory groups come from `roster`."""
    check_request(request)
    notes = []
    rule = loaded.router(roster).match(agent, request, request.args, at)
    schedules = dict(roster.schedules)
    for name in dict.fromkeys(name for step in rule.steps for name in step.to):
        if (schedule := loaded.config.schedules.get(name)) and schedule.rotation is None:
            try:
                schedules[schedule.source_id] = read_schedule(loaded, schedule, at)
                notes += [f"schedule {name}: {each}" for each in schedules[schedule.source_id].problems]
            except (BrokenCalendar, DeliveryError) as error:
                notes.append(f"schedule {name}: {error}")
    groups = {name: replace(source, read_at=at) for name, source in roster.groups.items()}
    router = loaded.router(replace(roster, schedules=schedules, groups=groups))
    steps = _steps(router, rule, request, at, notes)
    earlier = loaded.config.rules[: loaded.config.rules.index(rule)]
    return Explanation(
        at=moment(at).astimezone(loaded.config.timezone).isoformat(timespec="minutes"),
        passed=[Passed(each.name, each.when or "") for each in earlier],
        rule=rule.name,
        when=rule.when,
        autonomy=rule.autonomy,
        approvals=rule.approvals,
        steps=steps,
        timeout=request.timeout or rule.default_timeout,
        notes=notes + _conditions(rule, request),
    )


def _steps(router: Router, rule: Rule, request: Request, at: float, notes: list[str]) -> list[Asked]:
    steps, after = [], 0.0
    for index, step in enumerate(rule.steps):
        people = router.people(step.to, at + after)
        if not rule.allow_requester:
            with suppress(ValueError):
                people.remove(request.requester or "")
                notes.append(
                    f"{request.requester} is the requester, and so cannot decide in step {index + 1}."
                )
        steps.append(Asked(after, step.to, people, step.via))
        after += (rule.wait_after(index, 0) or 0) if people else 0
    return steps


def _conditions(rule: Rule, request: Request) -> list[str]:
    notes = []
    if rule.budget is not None:
        notes.append(
            f"It asks once the agent has spent its budget of {rule.budget.limit} a {rule.budget.per}."
        )
    if rule.autonomy == "confidence":
        threshold = getattr(rule.thresholds, request.risk, None)
        notes.append(
            "Critical risk always asks."
            if threshold is None
            else f"At {request.risk} risk the threshold is {threshold}; history must bear it out too."
        )
    if (
        rule.autonomy in ("allow", "notify")
        and request.kind in ("choose", "input")
        and request.suggested is None
    ):
        notes.append("It has no `suggested` answer to go ahead with, so people are asked.")
    return notes
