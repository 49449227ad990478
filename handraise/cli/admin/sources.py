"""handraise sources"""

from typing import Annotated

import typer

from handraise.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, console, open_desk, print_json


def sources(
    accept_shrink: Annotated[
        bool, typer.Option("--accept-shrink", help="Take a copy that was held back for being much smaller.")
    ] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Read `people_from` and `tables` now, and say how each stands."""
    from handraise.bot.directory.roster import listing_states, refresh_listings
    from handraise.privacy.masking import visible

    desk = open_desk(config)
    for title in refresh_listings(desk.store, desk.setup, desk.clock(), may_shrink=accept_shrink):
        desk.record("shrink_accepted", via="cli", source=title)
    desk.current.reload()
    states = listing_states(desk.setup)
    if as_json:
        print_json({title: {"rows": each.rows, "problems": each.problems} for title, each in states.items()})
    else:
        for title, each in states.items():
            console().print(f"{title}: {each.rows:,} in force")
            for problem in each.problems:
                console().print(f"  {visible(problem)}", style="red")
    raise typer.Exit(any(each.problems for each in states.values()))
