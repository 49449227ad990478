"""How often a config would have asked people about a coding agent's past calls. It changes nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from handraise.bot.directory.setup import Setup
from handraise.bot.reports.forecast import forecast
from handraise.engine.actions import grant
from handraise.model.request import Request
from handraise.privacy.detectors import mask_secrets
from handraise.privacy.invisible import one_line
from handraise.util.problem import Problem
from handraise.util.text import shorten

_ORDINARY = ("read", "write", "run")


class Cause(Struct):
    rule: str
    effects: str
    example: str
    count: int = 0


class Questions(Struct):
    sessions: int = 0
    calls: int = 0
    questions: int = 0  # with each grant taken, for as long as its card offers
    per_100_calls: float = 0
    without_grants: int = 0
    for_admins: int = 0
    for_admins_not_about_settings: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)  # of the requests; `unreadable` counts calls
    causes: list[Cause] = field(default_factory=list)


def count_questions(setup: Setup, agent: str, calls: Iterable[tuple[float, Sequence[Request]]]) -> Questions:
    """Each call is its time and its requests. People are taken to say yes."""
    report, outcomes = Questions(), Counter[str]()
    granted: dict[str | None, float] = {}
    causes: dict[tuple[str, str], Cause] = {}
    sessions = set()
    for at, requests in calls:
        report.calls += 1
        outcomes["unreadable"] += not requests
        for request in requests:
            sessions.add(request.task)
            try:
                case, rule, outcome = (
                    (ahead := forecast(setup, agent, request, at)).case,
                    ahead.rule,
                    str(ahead.outcome),
                )
            except Problem:
                outcomes["refused"] += 1
                continue
            report.without_grants += outcome == "ask"
            scope = grant.scope_of(case, rule) if grant.offer(case, setup.router) else None
            if scope and at < granted.get(scope, -1):
                outcome = "grant"
            outcomes[outcome] += 1
            if outcome != "ask":
                continue
            granted[scope] = at + grant.usual_length(rule) if scope else 0
            signals = case.request.signals
            if "admin" in (rule.every_step or rule.ladder)[0].names:
                report.for_admins += 1
                report.for_admins_not_about_settings += not signals["own_settings"]
            effects = ", ".join(each for each in signals["effects"] if each not in _ORDINARY) or "local work"
            effects += "".join(f" ({each[0]})" for each in signals["unlisted"][:1])
            subject = next(
                (request.args[n] for n in ("command", "path", "url") if n in request.args), request.action
            )
            example = shorten(one_line(mask_secrets(str(subject))), 100)
            causes.setdefault((rule.name, effects), Cause(rule.name, effects, example)).count += 1
    report.sessions, report.questions, report.outcomes = len(sessions), outcomes["ask"], dict(+outcomes)
    report.per_100_calls = round(100 * report.questions / max(report.calls, 1), 2)
    report.causes = sorted(causes.values(), key=lambda each: -each.count)
    return report
