"""handraise export"""

from pathlib import Path
from typing import Annotated

import typer

from handraise.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, console, open_desk, print_json

_REASONS = {
    "unscanned": "not scanned for personal data (--unscanned includes them)",
    "automatic": "decided by a rule (--automatic includes them, without a label)",
    "duplicate": "duplicates",
    "screenshot_gone": "whose screenshot is no longer kept",
}


def export(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    config: ConfigOption = DEFAULT_CONFIG,
    days: Annotated[int | None, typer.Option(min=1, max=36500, help="Only the last days.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's requests.")] = None,
    action: Annotated[str | None, typer.Option(help="Only this action.")] = None,
    unscanned: Annotated[
        bool, typer.Option("--unscanned", help="Include screenshots not scanned for personal data.")
    ] = False,
    automatic: Annotated[
        bool, typer.Option("--automatic", help="Include what rules decided, marked and without a label.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write people's answers about elements as training data: JSON Lines and COCO."""
    from handraise.bot.learning import export as training

    done = training.export(
        open_desk(config),
        folder,
        days=days,
        agent=agent,
        action=action,
        unscanned=unscanned,
        automatic=automatic,
    )
    if as_json:
        print_json(done)
        return
    out = console()
    out.print(f"Wrote {folder}. Items: {done.items:,}, labelled: {done.labelled:,}, images: {done.images:,}.")
    for reason, count in done.left_out.items():
        out.print(f"Left out: {count:,} {_REASONS[reason]}.")
    if not done.items and not done.left_out:
        out.print("No answered request has a screenshot with a highlight and `suggested`, or boxed options.")
