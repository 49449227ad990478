"""handraise check"""

import time

import typer

from handraise.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, console, print_json


def check(config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """Check the config and its calendar files, without the network."""
    from handraise.bot.config.faults import ConfigError
    from handraise.bot.config.reader import load_config
    from handraise.bot.directory.roster import is_feed, read_schedule
    from handraise.routing.calendar import BrokenCalendar

    errors: list[str] = []
    counts: dict[str, int] = {}
    try:
        loaded = load_config(config)
    except ConfigError as error:
        errors = str(error).splitlines()
    else:
        counts = {
            name: len(getattr(loaded.config, name)) for name in ("agents", "people", "connectors", "rules")
        }
        for name, schedule in loaded.config.schedules.items():
            if schedule.ical is None or is_feed(schedule.ical.get_secret_value()):
                continue
            try:
                problems = read_schedule(loaded, schedule, time.time()).problems
            except BrokenCalendar as error:
                problems = [str(error)]
            errors += [f"{config}: schedules.{name}: {problem}" for problem in problems]
    if as_json:
        print_json({"ok": not errors, "errors": errors, **counts})
    elif errors:
        console(stderr=True).print("\n".join(errors), style="red")
    else:
        console().print(
            f"{config} is valid ({', '.join(f'{name}: {count}' for name, count in counts.items())})"
        )
    raise typer.Exit(bool(errors))
