"""What the commands that are written with Typer share, beside all of `plain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from handraise.cli.plain import DEFAULT_CONFIG, fail, print_json, read_pairs

if TYPE_CHECKING:
    from handraise.bot.commands.handler import Desk

__all__ = [
    "DEFAULT_CONFIG",
    "ConfigOption",
    "JsonOption",
    "console",
    "fail",
    "open_desk",
    "print_json",
    "read_pairs",
]

ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", envvar="HANDRAISE_CONFIG", help="The config file.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def console(*, stderr: bool = False) -> Console:
    """Reads no markup. Pass an agent's text through core.masking.visible first, for escape codes."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def open_desk(config: Path) -> "Desk":
    """For commands that work on the store itself. `main` turns its errors into messages."""
    from handraise.bot.commands.handler import Desk
    from handraise.store.requests.cases import check_format

    desk = Desk.open(config)
    check_format(desk.store)
    return desk
