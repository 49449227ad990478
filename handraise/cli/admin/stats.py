"""handraise stats"""

from typing import TYPE_CHECKING, Annotated

import typer

from handraise.cli.admin.tables import print_table
from handraise.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, console, open_desk, print_json

if TYPE_CHECKING:
    from handraise.bot.reports.insights import Insights, Period


def stats(
    config: ConfigOption = DEFAULT_CONFIG,
    days: Annotated[int, typer.Option(help="Today and the days before it, up to 366.")] = 30,
    as_json: JsonOption = False,
) -> None:
    """Show how often agents ask, how fast people answer, and whether they still read."""
    from handraise.bot.commands.access import OPERATOR
    from handraise.bot.reports.insights import insights

    desk = open_desk(config)
    found = insights(desk.store, desk.setup, OPERATOR, desk.clock(), days)
    if as_json:
        print_json(found)
    elif found.total.requests or found.total.tasks:
        _print(found)
    else:
        console().print(f"No requests or tasks since {found.total.start}.")


def _percent(share: float | None, places: int = 0) -> str | None:
    return None if share is None else f"{share:.{places}%}"


def _duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / size:.0f} {unit}"


def _row(name: object, period: "Period") -> list[object]:
    per_task = period.questions_per_task
    return [
        name,
        period.requests,
        period.questions,
        period.tasks,
        None if per_task is None else f"{per_task:.2f}",
        _percent(period.unattended_share),
        _duration(period.median_seconds),
        _duration(period.p90_seconds),
    ]


def _print(found: "Insights") -> None:
    days = [_row(each.start, each) for each in found.trend if each.requests or each.tasks]
    print_table(
        f"Since {found.total.start}",
        ["Day", "Requests", "Questions", "Tasks", "Per task", "Unattended", "Median", "90%"],
        [*days, _row("All", found.total)],
    )
    console().print(
        "Unattended: ended tasks that succeeded with no question or undo. Median, 90%: time to an answer.",
        style="dim",
    )
    print_table(
        "Most frequent questions",
        ["Asked", "Agent", "Action", "Question", "Usual answer"],
        (
            [q.count, q.agent, q.action, q.title, q.answer and f"{q.answer} ({_percent(q.answer_share)})"]
            for q in found.frequent
        ),
    )
    print_table(
        "Calibration",
        ["Agent", "Action", "Confidence", "Answers", "Agreed", "At least", "Failed checks"],
        (
            [
                each.agent,
                each.action,
                f"{span.low:.2f}-{span.high:.2f}",
                span.answers,
                _percent(span.agreed_share, 1),
                _percent(span.lower_bound, 2),
                f"{each.failed_checks} of {each.checks}",
            ]
            for each in found.calibration
            for span in each.ranges
        ),
    )
    print_table(
        "Rules approved too fast and too uniformly to have been read",
        ["Rule", "Answers", "Approved", "Median time"],
        (
            [each.rule, each.answers, _percent(each.approved_share), f"{each.median_seconds} s"]
            for each in found.rubber_stamps
        ),
    )
