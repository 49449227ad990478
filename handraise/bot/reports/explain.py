"""What would happen to a request, and why, without asking anyone."""

from msgspec import Struct
from msgspec.structs import replace

from handraise.bot.config.reader import Loaded
from handraise.bot.directory.fetching import Unreadable
from handraise.bot.directory.listings import with_files
from handraise.bot.directory.roster import is_remote, read_schedule
from handraise.bot.directory.setup import Setup
from handraise.bot.reports.forecast import Asked, StageForecast, forecast, stages_ahead
from handraise.connectors.base import DeliveryError
from handraise.engine.approvers.quorum import named
from handraise.engine.approvers.stages import default_timeout
from handraise.engine.rule import Rule, split_name
from handraise.model.kinds import kind_of
from handraise.model.request import Request
from handraise.model.view import moment
from handraise.routing.oncall.calendar import BrokenCalendar
from handraise.routing.people.roster import Roster
from handraise.util.problem import Problem


class Passed(Struct, frozen=True):
    rule: str
    when: str
    is_near: bool  # it is about this action, and failed on something else


class Explanation(Struct, frozen=True, kw_only=True):
    at: str
    passed: list[Passed]  # the rules before it, whose `when` is false
    rule: str
    file: str | None  # the included one that has the rule
    when: str | None
    autonomy: str
    approvals: int | dict[str, int]  # these two are of the first stage
    steps: list[Asked]
    stages: list[StageForecast]
    timeout: float
    notes: list[str]
    from_record: bool = False  # by the rules and people of that time, and not today's


def explain(loaded: Loaded, roster: Roster, agent: str, request: Request, at: float) -> Explanation:
    """Files and calendars are read afresh around `at`; the rest comes from `roster`."""
    groups = {name: replace(source, read_at=at) for name, source in roster.groups.items()}
    roster, notes = with_files(loaded, replace(roster, groups=groups), at)
    setup = Setup(loaded, roster, loaded.data_dir)
    notes += loaded.include_errors
    try:
        result = forecast(setup, agent, request, at)
    except Problem as problem:  # A file that cannot be read is the likely cause.
        raise Problem(problem.status, problem.code, "\n".join([*notes, str(problem)])) from None
    case, rule, schedules = result.case, result.rule, dict(roster.schedules)
    for name in dict.fromkeys(name for step in rule.every_step for name in step.names):
        if (schedule := loaded.config.schedules.get(name)) is None or schedule.rotation is not None:
            continue
        if loaded.unset and is_remote(schedule):
            notes.append(f"schedule {name}: not read without {', '.join(loaded.unset)}")
        else:
            try:
                schedules[schedule.source_id] = read_schedule(setup, schedule, at)
                notes += [f"schedule {name}: {each}" for each in schedules[schedule.source_id].problems]
            except (BrokenCalendar, Unreadable, DeliveryError) as error:
                notes.append(f"schedule {name}: {error}")
    router = loaded.router(replace(roster, schedules=schedules))
    stages = list(stages_ahead(router, case, rule)) if rule.every_step else []
    for person in named(case, rule, [each for step in rule.every_step for each in step.to], router, at):
        if person == case.request.requester and not rule.allow_requester:
            notes.append(f"{person} is the requester, and so cannot decide.")
        elif router.is_away(person, at):
            notes.append(f"{person} is away; their deputy is {router.deputy_of(person) or 'nobody'}.")
    skipped = [each for each in rule.stages if each.name not in {stage.name for stage in stages}]
    notes += [f"No stage {each.name}: {each.when} is false." for each in skipped]
    near = set(router.candidates(request.action))
    return Explanation(
        at=moment(at).astimezone(loaded.config.timezone).isoformat(timespec="minutes"),
        passed=[
            Passed(each.name, each.when or "", number in near)
            for number, each in enumerate(loaded.config.rules[: loaded.config.rules.index(rule)])
            if number in near or split_name(each.name)[0] in (None, split_name(rule.name)[0])
        ],
        rule=split_name(rule.name)[1],
        file=split_name(rule.name)[0],
        when=rule.when,
        autonomy=rule.autonomy,
        approvals=stages[0].approvals if stages else rule.approvals,
        steps=stages[0].steps if stages else [],
        stages=stages,
        timeout=request.timeout or default_timeout(case, rule, router),
        notes=notes + _conditions(rule, request),
    )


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
    if rule.autonomy in ("allow", "notify") and kind_of(request).takes_answer and request.suggested is None:
        notes.append("It has no `suggested` answer to go ahead with, so people are asked.")
    return notes
