"""handraise stats"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from handraise.cli.common import config_option, console, json_option, open_commands, print_json
from handraise.cli.tables import print_table
from handraise.util.durations import duration

if TYPE_CHECKING:
    from handraise.bot.reports.insights import Insights, Period, PersonFigures

_ABOUT_PEOPLE = (
    "Approved: with no change. Regrets: their yeses that were taken back or undone. Median: time from asking"
    " to their answer. Reading: the same, but from their previous answer where that came later."
)


@click.command()
@config_option
@click.option(
    "--days", type=int, default=30, show_default=True, help="Today and the days before it, up to 366."
)
@click.option("--by", type=click.Choice(["day", "person"], case_sensitive=False), default="day")
@json_option
def stats(config: Path, days: int, by: str, as_json: bool) -> None:
    """Show how often agents ask, how fast people answer, and whether they still read."""
    from handraise.bot.commands.access import OPERATOR
    from handraise.bot.reports.insights import insights

    commands = open_commands(config)
    found = insights(commands.store, commands.setup, OPERATOR, commands.clock(), days)
    if as_json:
        print_json(found)
    elif by == "person":
        _print_people(f"Since {found.total.start}", found.people)
        console().print(_ABOUT_PEOPLE if found.people else "Nobody has answered anything.", style="dim")
    elif found.total.requests or found.total.tasks:
        _print(found)
    else:
        console().print(f"No requests or tasks since {found.total.start}.")


def _percent(share: float | None, places: int = 0) -> str | None:
    return None if share is None else f"{share:.{places}%}"


def _duration(seconds: float | None) -> str | None:
    return None if seconds is None else str(duration(seconds, exact=False))


def _row(name: object, period: "Period") -> list[object]:
    per_task = period.questions_per_task
    return [
        name,
        period.requests,
        period.questions,
        period.regrets,
        period.tasks,
        None if per_task is None else f"{per_task:.2f}",
        _percent(period.unattended_share),
        _duration(period.median_seconds),
        _duration(period.p90_seconds),
    ]


def _print_people(title: str, people: "list[PersonFigures]") -> None:
    print_table(
        title,
        ["Person", "Answers", "Approved", "Regrets", "Median", "Reading", "Rubber stamp"],
        (
            [
                each.person,
                each.answers,
                _percent(each.approved_share),
                each.regrets,
                _duration(each.median_seconds),
                _duration(each.reading_seconds),
                "yes" if each.is_rubber_stamp else "",
            ]
            for each in people
        ),
    )


def _print(found: "Insights") -> None:
    days = [_row(each.start, each) for each in found.trend if each.requests or each.tasks]
    print_table(
        f"Since {found.total.start}",
        ["Day", "Requests", "Questions", "Regrets", "Tasks", "Per task", "Unattended", "Median", "90%"],
        [*days, _row("All", found.total)],
    )
    console().print(
        "Regrets: yeses taken back or undone. Unattended: ended tasks that succeeded with no question or"
        " regret. Median, 90%: time to an answer.",
        style="dim",
    )
    print_table(
        "Most frequent questions",
        ["Asked", "Agent", "Action", "Question", "Usual answer", "Regrets"],
        (
            [
                q.count,
                q.agent,
                q.action,
                q.title,
                q.answer and f"{q.answer} ({_percent(q.answer_share)})",
                q.regrets,
            ]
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
    _print_people("People who approve that way", [each for each in found.people if each.is_rubber_stamp])
