"""What the commands share: the options, the way to fail, and printing that keeps text as text."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from rich.console import Console

if TYPE_CHECKING:
    from handraise.bot.desk.desk import Desk

DEFAULT_CONFIG = Path("handraise.yaml")
ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", envvar="HANDRAISE_CONFIG", help="The config file.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def console(*, stderr: bool = False) -> Console:
    """Reads no markup. Pass an agent's text through core.masking.visible first, for escape codes."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def fail(message: str, code: int = 1) -> NoReturn:
    console(stderr=True).print(message, style="red")
    raise typer.Exit(code)


def print_json(value: object) -> None:
    import msgspec

    from handraise.core import exact_json

    typer.echo(msgspec.json.format(exact_json.dumps(value), indent=2))


def open_desk(config: Path) -> "Desk":
    """For commands that work on the store itself. `main` turns its errors into messages."""
    from handraise.bot.desk.desk import Desk
    from handraise.store.cases import check_format

    desk = Desk.open(config)
    check_format(desk.store)
    return desk


def read_pairs(pairs: list[str], flag: str, *, as_text: bool = False) -> dict[str, Any]:
    """NAME=VALUE options. A value is JSON where it can be read so, and otherwise text."""
    from handraise.core import exact_json
    from handraise.core.problem import Problem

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
