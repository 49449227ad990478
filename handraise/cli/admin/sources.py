"""handraise sources"""

import sys
from pathlib import Path

import click

from handraise.cli.common import config_option, console, json_option, open_commands, print_json


@click.command()
@click.option("--accept-shrink", is_flag=True, help="Take a copy that was held back for being much smaller.")
@config_option
@json_option
def sources(accept_shrink: bool, config: Path, as_json: bool) -> None:
    """Read `people_from` and `tables` now, and say how each stands."""
    from handraise.bot.directory.roster import listing_states, refresh_listings
    from handraise.privacy.invisible import visible

    commands = open_commands(config)
    for title in refresh_listings(commands.store, commands.setup, commands.clock(), may_shrink=accept_shrink):
        commands.record("shrink_accepted", via="cli", source=title)
    commands.current.reload()
    states = listing_states(commands.setup)
    if as_json:
        print_json({title: {"rows": each.rows, "problems": each.problems} for title, each in states.items()})
    else:
        for title, each in states.items():
            console().print(f"{title}: {each.rows:,} in force")
            for problem in each.problems:
                console().print(f"  {visible(problem)}", style="red")
    sys.exit(any(each.problems for each in states.values()))
