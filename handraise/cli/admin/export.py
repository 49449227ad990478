"""handraise export"""

from pathlib import Path

import click

from handraise.cli.common import config_option, console, json_option, open_commands, print_json

_REASONS = {
    "unscanned": "not scanned for personal data (--unscanned includes them)",
    "automatic": "decided by a rule (--automatic includes them, without a label)",
    "duplicate": "duplicates",
    "screenshot_gone": "whose screenshot is no longer kept",
}


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@config_option
@click.option("--days", type=click.IntRange(min=1, max=36500), help="Only the last days.")
@click.option("--agent", help="Only this agent's requests.")
@click.option("--action", help="Only this action.")
@click.option("--unscanned", is_flag=True, help="Include screenshots not scanned for personal data.")
@click.option("--automatic", is_flag=True, help="Include what rules decided, marked and without a label.")
@json_option
def export(
    folder: Path,
    config: Path,
    days: int | None,
    agent: str | None,
    action: str | None,
    unscanned: bool,
    automatic: bool,
    as_json: bool,
) -> None:
    """Write people's answers about elements as training data: JSON Lines and COCO.

    FOLDER is new or empty.
    """
    from handraise.bot.learning import export as training

    done = training.export(
        open_commands(config),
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
