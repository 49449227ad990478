"""Prints the report of `handraise explain --replay`."""

from typing import TYPE_CHECKING

from handraise.cli.common import console, print_json
from handraise.cli.tables import print_table

if TYPE_CHECKING:
    from handraise.bot.reports.replay import Replay

_SHOWN_IDS = 10


def print_replay(report: "Replay", as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    out = console()
    out.print(f"Requests in the last {report.days} days: {report.requests:,}")
    out.print(f"Put to people: {report.asked:,}; under the draft: {report.would_ask:,}")
    print_table(
        "What the draft does otherwise",
        ["Requests", "Action", "Was", "Would be", "Example"],
        (
            [
                each.count,
                each.action,
                f"{each.was} ({each.rule})",
                f"{each.would} ({each.draft_rule or 'no rule'})",
                each.examples[-1],
            ]
            for each in report.differences
        ),
    )
    if not report.differences:
        out.print("The draft treats each of them the same.")
    if report.blocked:
        out.print(f"\nPeople said yes, and the draft would deny or refuse: {report.blocked:,}")
    if report.overruled:
        out.print(f"\nPeople said otherwise, and the draft would go ahead: {report.overruled:,}", style="red")
        out.print("\n".join(f"  {each}" for each in report.overruled_ids[:_SHOWN_IDS]))
