"""handraise audit who-could, and handraise audit tail"""

import os
import sys
import time
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from handraise.cli.common import config_option, console, fail, json_option, open_commands, print_json
from handraise.cli.tables import print_table

_PAGE, _POLL_SECONDS = 2000, 0.5


def read_time(flag: str, text: str, zone: ZoneInfo) -> float:
    from handraise.routing.oncall.schedule import in_zone, read_moment

    try:
        return in_zone(read_moment(text), zone).timestamp()
    except ValueError as error:
        fail(f"{flag}: {error}", 2)


@click.command("who-could")
@click.argument("action")
@click.option("--since", metavar="DATE", help="From this time. Default: the record's start.")
@click.option("--until", metavar="DATE", help="Before this time. Default: now.")
@config_option
@json_option
def who_could(action: str, since: str | None, until: str | None, config: Path, as_json: bool) -> None:
    """Say who could have approved ACTION, and from when to when, by the record."""
    from handraise.bot.audit import recorded_events
    from handraise.bot.audit.history import who_could as history
    from handraise.privacy.invisible import one_line

    commands = open_commands(config)
    setup, zone = commands.setup, commands.setup.config.timezone
    start = read_time("--since", since, zone) if since else 0
    end = min(read_time("--until", until, zone), time.time()) if until else time.time()
    if start >= end:
        fail("--since must be in the past, and before --until, which is the first moment left out.", 2)
    found = history.who_could(
        recorded_events(commands.store, setup.keyring), setup.loaded, action, start, end
    )
    if as_json:
        return print_json(found)
    period = f"from {found.since:%F %T} to {found.until:%F %T} ({zone})"
    print_table(
        one_line(f"Who could approve {action}, {period}"),
        ["Person", "From", "To", "Rule", "Through"],
        (
            [
                each.person or "(nobody asked)",
                f"{each.since:%F %T}",
                f"{each.until:%F %T}",
                each.rule,
                each.through,
            ]
            for each in (*found.people, *found.unasked)
        ),
    )
    for note in found.notes:
        console().print(one_line(note), style="yellow")


@click.command()
@click.option(
    "--after", type=click.IntRange(min=0), default=0, metavar="SEQ", help="The last entry that you have."
)
@click.option("--follow", "-f", is_flag=True, help="Wait for new ones, through outages of Redis too.")
@config_option
def tail(after: int, follow: bool, config: Path) -> None:
    """Print every event as JSON Lines, in order and with no gap."""
    from handraise.bot.audit import chain_events
    from handraise.bot.audit.tail import entries_after
    from handraise.store.redis.connection import StoreError

    store, last_hash = open_commands(config).store, None
    chain_events(store, time.time())
    while True:
        try:
            entries = entries_after(store, after, _PAGE, last_hash)
        except StoreError:
            if not follow:
                raise
            entries = []
        if not entries and not follow:
            return
        try:
            sys.stdout.writelines(f"{each.line.decode(errors='replace')}\n" for each in entries)
            sys.stdout.flush()
        except BrokenPipeError:  # as after `| head`
            os._exit(0)
        if entries:
            after, last_hash = entries[-1].seq, entries[-1].hash
        else:
            time.sleep(_POLL_SECONDS)
