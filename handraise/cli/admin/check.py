"""handraise check"""

import sys
import time
from pathlib import Path

import click

from handraise.cli.common import config_option, console, json_option, print_json


@click.command()
@config_option
@json_option
def check(config: Path, as_json: bool) -> None:
    """Check the config and the files that it names, without secrets or the network."""
    from handraise.bot.config.faults import ConfigError
    from handraise.bot.reports.offline import open_offline, policy_faults, policy_warnings, with_calendars
    from handraise.privacy.invisible import visible

    notes: list[str] = []
    counts: dict[str, int] = {}
    try:
        setup, errors, unread = open_offline(config, time.time())
    except ConfigError as error:
        errors = str(error).splitlines()
    else:
        counts = {
            name: len(getattr(setup.config, name)) for name in ("agents", "people", "connectors", "rules")
        }
        errors += [f"{config}: {each}" for each in with_calendars(setup, time.time())[1]]
        errors += policy_faults(config, setup)
        notes += policy_warnings(config, setup)
        if setup.loaded.unset:
            notes.append(f"Not set here, and `handraise serve` needs them: {', '.join(setup.loaded.unset)}")
        gone = [
            name
            for name in setup.config.agents
            if not unread and not errors and setup.has_lost_its_person(name)
        ]
        if gone:
            notes.append(f"Refused, since the person whom each is tied to is in no source: {', '.join(gone)}")
        if unread:
            notes.append(f"Not read, since that takes the network: {', '.join(unread)}")
    if as_json:
        print_json({"ok": not errors, "errors": errors, **counts, "notes": notes})
    elif errors:
        console(stderr=True).print(visible("\n".join(errors)), style="red")
    else:
        console().print(
            f"{config} is valid ({', '.join(f'{name}: {count}' for name, count in counts.items())})"
        )
        for note in notes:
            console().print(visible(note), style="yellow")
    sys.exit(bool(errors))
