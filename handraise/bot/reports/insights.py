"""The numbers that show whether agents ask less, and whether people still read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from math import ceil
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from handraise.bot.commands.access import require_overseer
from handraise.bot.directory.setup import Caller, Setup
from handraise.model.case import OWN_AGENT, YES, Case
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.model.task import Task
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_personal, without_secrets
from handraise.routing.autonomy.answers import by_grant, has_regret, is_corrected, peoples_answer, treatment
from handraise.routing.autonomy.calibration import RANGES, lower_bound
from handraise.store.learning import load_calibration
from handraise.store.requests import archive
from handraise.store.requests.lookup import all_cases
from handraise.store.requests.tasks import written_since
from handraise.store.store import Store
from handraise.util.problem import invalid
from handraise.util.text import shorten

MOST_DAYS = 366
CHANGED, REGRETTED = "approved with changes", "taken back"
_MOST_FREQUENT = 10
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_STAMP_ANSWERS, _STAMP_SHARE, _STAMP_SECONDS = 20, 0.98, 5.0


class Period(Struct, frozen=True, kw_only=True):
    """Requests by when they were made, and tasks by when they started. A ratio of nothing is None."""

    start: date  # in the config's time zone
    requests: int
    questions: int  # requests that were put to people
    tasks: int
    questions_per_task: float | None
    tasks_ended: int
    unattended_share: float | None  # of those, the ones that succeeded with no question and no regret
    answers: int  # that people gave, those that they came to regret included
    regrets: int  # requests with a yes that a person took back or undid, a rule's and a grant's included
    median_seconds: float | None  # from asking to people's answer
    p90_seconds: float | None


class Frequent(Struct, frozen=True, kw_only=True):
    """One question: an action and a title, in which # stands for numbers that differ."""

    agent: str
    action: str
    title: str
    count: int
    answer: str | None  # the commonest
    answer_share: float | None
    is_option: bool  # the answer is an option's label, and not a status, CHANGED or REGRETTED
    regrets: int


class Range(Struct, frozen=True, kw_only=True):
    low: float
    high: float
    answers: int
    agreed_share: float
    lower_bound: float


class Calibrated(Struct, frozen=True, kw_only=True):
    """What the gate goes by now, however old the answers are."""

    agent: str
    action: str
    ranges: list[Range]  # those with answers
    checks: int
    failed_checks: int
    lost_at: float | None


class RubberStamp(Struct, frozen=True, kw_only=True):
    rule: str
    answers: int
    approved_share: float
    median_seconds: float  # the most that the approver can have spent reading


class PersonFigures(Struct, frozen=True, kw_only=True):
    """One person's own answers, whatever the others said of the same requests."""

    person: str
    answers: int
    approved_share: float | None  # unchanged, of their answers to requests for approval
    regrets: int  # their yeses that were taken back or undone
    median_seconds: float  # from asking to their answer
    reading_seconds: float  # the median of the most that they can have spent on one
    is_rubber_stamp: bool


class Insights(Struct, frozen=True, kw_only=True):
    days: int
    total: Period
    trend: list[Period]  # one for each day, oldest first
    frequent: list[Frequent]
    calibration: list[Calibrated]
    rubber_stamps: list[RubberStamp]
    people: list[PersonFigures]  # rubber stamps first, and then by answers


class _Click(NamedTuple):
    person: str
    at: float
    approved: bool | None  # unchanged; None unless it was a request for approval
    regretted: bool


class _Seen(NamedTuple):
    """The little of a case that the figures need, since a year of whole cases would not fit in memory."""

    agent: str
    action: str
    rule: str
    task: str | None
    at: float
    asked: bool
    rated: bool
    regretted: bool
    title: str = ""
    answer: str | None = None
    is_option: bool = False
    answered_at: float | None = None
    approved: bool | None = None  # unchanged; None unless people answered a request for approval
    clicks: tuple[_Click, ...] = ()


class _Run(NamedTuple):
    at: float
    status: str
    questions: int
    regretted: bool


def check_days(days: int) -> None:
    if not 1 <= days <= MOST_DAYS:
        raise invalid(f"days is {days}; it must be from 1 to {MOST_DAYS}.")


def insights(store: Store, setup: Setup, caller: Caller, now: float, days: int) -> Insights:
    """Over today and the days before it."""
    require_overseer(setup, caller, now)
    check_days(days)
    zone = setup.config.timezone

    def day_of(seconds: float) -> date:
        return datetime.fromtimestamp(seconds, zone).date()

    dates = [day_of(now) - timedelta(days=back) for back in reversed(range(days))]
    since = datetime.combine(dates[0], time(), zone).timestamp()
    seen = [_seen(case) for case in all_cases(store, since) if case.agent != OWN_AGENT]
    runs = _runs(_tasks(store, since, since < now - setup.config.retention), seen, since)
    by_day: dict[date, tuple[list[_Seen], list[_Run]]] = defaultdict(lambda: ([], []))
    for each in seen:
        by_day[day_of(each.at)][0].append(each)
    for run in runs:
        by_day[day_of(run.at)][1].append(run)
    return Insights(
        days=days,
        total=_period(dates[0], seen, runs),
        trend=[_period(day, *by_day[day]) for day in dates],
        frequent=_frequent(seen),
        calibration=list(_calibration(store, {(each.agent, each.action) for each in seen if each.rated})),
        rubber_stamps=list(_rubber_stamps(seen)),
        people=sorted(_people(seen), key=lambda each: (not each.is_rubber_stamp, -each.answers, each.person)),
    )


def _seen(case: Case) -> _Seen:
    # One that came after its task was stopped is cancelled before any step begins.
    request, decision, asked = case.request, case.decision, treatment(case) == "ask" and bool(case.tracks)
    seen = _Seen(
        agent=case.agent,
        action=request.action,
        rule=case.rule,
        task=request.task,
        at=case.created_at,
        asked=asked,
        rated=request.confidence is not None,
        regretted=has_regret(case),
        title=request.title if asked else "",
        clicks=_clicks(case),
    )
    if decision is None or (given := peoples_answer(case)) is None:
        return seen
    label = next((each.label for each in options_of(request) if each.id == decision.choice), None)
    is_yes = given.status == "approved"
    said = label or (CHANGED if is_yes and given.is_changed else given.status)
    return seen._replace(
        answer=REGRETTED if given.is_regretted else said,
        is_option=label is not None and not given.is_regretted,
        answered_at=given.at,
        approved=is_yes and not given.is_changed if kind_of(request).permits else None,
    )


def _clicks(case: Case) -> tuple[_Click, ...]:
    """Also the yeses of a quorum that was never met, and those taken back. A person's last answer counts."""
    given, permits = peoples_answer(case), kind_of(case.request).permits
    closed_by, is_yes = given.clicks if given else {}, given is not None and given.status in YES
    yeses = {} if by_grant(case) else {each.person: each.at for each in case.approvals}
    changed = {*case.editors, *(closed_by if is_corrected(case) else ())}
    return tuple(
        _Click(
            person,
            at,
            (is_yes or person not in closed_by) and person not in changed if permits else None,
            person in case.taken_back or (given is not None and given.is_regretted),
        )
        for person, at in (case.taken_back | yeses | closed_by).items()
    )


def _runs(tasks: Iterable[Task], seen: Sequence[_Seen], since: float) -> list[_Run]:
    questions = Counter((each.agent, each.task) for each in seen if each.asked)
    regretted = {(each.agent, each.task) for each in seen if each.regretted}
    runs = {
        (task.agent, task.id): _Run(
            task.started_at, task.status, questions[task.agent, task.id], (task.agent, task.id) in regretted
        )
        for task in tasks
        if task.started_at >= since
    }
    return list(runs.values())


def _tasks(store: Store, since: float, with_archive: bool) -> Iterator[Task]:
    if with_archive:
        yield from (each.task for each in archive.all_tasks(store.files))
    yield from written_since(store, since)


def _period(start: date, seen: Sequence[_Seen], runs: Sequence[_Run]) -> Period:
    waits = sorted(each.answered_at - each.at for each in seen if each.answered_at is not None)
    ended = [run for run in runs if run.status != "running"]
    return Period(
        start=start,
        requests=len(seen),
        questions=sum(each.asked for each in seen),
        tasks=len(runs),
        questions_per_task=_ratio(sum(run.questions for run in runs), len(runs)),
        tasks_ended=len(ended),
        unattended_share=_ratio(
            sum(run.status == "succeeded" and not (run.questions or run.regretted) for run in ended),
            len(ended),
        ),
        answers=len(waits),
        regrets=sum(each.regretted for each in seen),
        median_seconds=round(median(waits), 1) if waits else None,
        p90_seconds=round(waits[ceil(0.9 * len(waits)) - 1], 1) if waits else None,
    )


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None


def _frequent(seen: Iterable[_Seen]) -> list[Frequent]:
    groups: dict[tuple[str, str, str], list[_Seen]] = defaultdict(list)
    for each in seen:
        if each.asked:
            groups[each.agent, each.action, _NUMBER.sub("#", each.title)].append(each)
    found = []
    for (agent, action, _), group in sorted(groups.items(), key=lambda item: -len(item[1]))[:_MOST_FREQUENT]:
        answers = Counter((each.answer, each.is_option) for each in group if each.answer is not None)
        (answer, is_option), times = answers.most_common(1)[0] if answers else ((None, False), 0)
        titles = {each.title for each in group}
        found.append(
            Frequent(
                agent=agent,
                action=action,
                title=_safe(group[0].title) if len(titles) == 1 else _NUMBER.sub("#", _safe(group[0].title)),
                count=len(group),
                answer=answer and _safe(answer),
                answer_share=_ratio(times, answers.total()),
                is_option=is_option,
                regrets=sum(each.regretted for each in group),
            )
        )
    return found


def _safe(text: str) -> str:
    return shorten(one_line(without_personal(without_secrets(text))), 150)


def _calibration(store: Store, actions: set[tuple[str, str]]) -> Iterator[Calibrated]:
    for agent, action in sorted(actions):
        calibration = load_calibration(store.reading(), agent, action)
        if calibration is None:
            continue
        ranges = [
            Range(
                low=low,
                high=high,
                answers=tally.answers,
                agreed_share=round(1 - tally.failures / tally.answers, 4),
                lower_bound=lower_bound(tally),
            )
            for (low, high), tally in zip(pairwise((*RANGES, 1.0)), calibration.tallies, strict=True)
            if tally.answers
        ]
        yield Calibrated(
            agent=agent,
            action=action,
            ranges=ranges,
            checks=len(calibration.checks),
            failed_checks=calibration.checks.count(False),
            lost_at=calibration.lost_at,
        )


def _reading_times(seen: Sequence[_Seen]) -> Iterator[tuple[_Seen, _Click, float]]:
    """Someone who clears a backlog answers late but reads little, so time runs from their previous click."""
    previous: dict[str, float] = {}
    for each, click in sorted(((s, click) for s in seen for click in s.clicks), key=lambda pair: pair[1].at):
        yield each, click, click.at - max(each.at, previous.get(click.person, 0))
        previous[click.person] = click.at


def _is_stamp(answers: int, share: float, seconds: float) -> bool:
    return answers >= _STAMP_ANSWERS and share >= _STAMP_SHARE and seconds <= _STAMP_SECONDS


def _people(seen: Sequence[_Seen]) -> Iterator[PersonFigures]:
    theirs: dict[str, list[tuple[_Click, float, float]]] = defaultdict(list)
    for each, click, reading in _reading_times(seen):
        theirs[click.person].append((click, click.at - each.at, reading))
    for person, answers in theirs.items():
        clicks, waits, readings = zip(*answers, strict=True)
        verdicts = [each.approved for each in clicks if each.approved is not None]
        share, reading = _ratio(sum(verdicts), len(verdicts)), median(readings)
        yield PersonFigures(
            person=person,
            answers=len(clicks),
            approved_share=share,
            regrets=sum(each.regretted for each in clicks),
            median_seconds=round(median(waits), 1),
            reading_seconds=round(reading, 1),
            is_rubber_stamp=_is_stamp(len(verdicts), share or 0, reading),
        )


def _rubber_stamps(seen: Sequence[_Seen]) -> Iterator[RubberStamp]:
    reading: dict[str, list[float]] = defaultdict(list)
    for each, _, seconds in _reading_times(seen):
        if each.approved is not None:
            reading[each.rule].append(seconds)
    answers = Counter(each.rule for each in seen if each.approved is not None)
    approvals = Counter(each.rule for each in seen if each.approved)
    for rule, count in answers.most_common():
        share, seconds = approvals[rule] / count, median(reading[rule])
        if _is_stamp(count, share, seconds):
            yield RubberStamp(
                rule=rule, answers=count, approved_share=round(share, 4), median_seconds=round(seconds, 1)
            )
