"""What every command shares. Rich is imported late, since handraise-client does without it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

if TYPE_CHECKING:
    from rich.console import Console

    from handraise.bot.commands.handler import Commands

DEFAULT_CONFIG = Path("handraise.yaml")
config_option = click.option(
    "--config",
    "-c",
    type=Path,
    metavar="FILE",
    default=DEFAULT_CONFIG,
    envvar="HANDRAISE_CONFIG",
    help="The config file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def fail(message: str, code: int = 1) -> NoReturn:
    click.secho(message, fg="red", err=True)
    sys.exit(code)


def print_json(value: object) -> None:
    import msgspec

    from handraise.util import exact_json

    click.echo(msgspec.json.format(exact_json.dumps(value), indent=2))


def read_pairs(pairs: Sequence[str], flag: str, *, as_text: bool = False) -> dict[str, Any]:
    """NAME=VALUE options. A value is JSON where it can be read so, and otherwise text."""
    from handraise.util import exact_json
    from handraise.util.problem import Problem

    values: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not name or not equals:
            fail(f"{flag} takes NAME=VALUE, such as amount=1200; got {pair!r}.", 2)
        try:
            values[name] = text if as_text else exact_json.parse(text, object)
        except Problem:
            values[name] = text
    return values


def console(*, stderr: bool = False) -> "Console":
    """Reads no markup. Pass an agent's text through privacy.invisible.visible first, for escape codes."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def open_page(url: str) -> None:
    """In the browser, where someone sits at a desktop. A text browser would take the terminal."""
    import os
    import webbrowser

    has_desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)
    if has_desktop and os.isatty(0):
        webbrowser.open(url)


def open_commands(config: Path) -> "Commands":
    """For commands that work on the store itself. `main` turns its errors into messages."""
    from handraise.bot.commands.handler import Commands
    from handraise.store.requests.cases import check_format

    commands = Commands.open(config)
    check_format(commands.store)
    return commands
