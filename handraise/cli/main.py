"""The `handraise` command."""

import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from handraise.cli.common import console
from handraise.cli.requests import command_for
from handraise.core.verbs import VERBS

# Command -> "module", or "module:attribute" where the function or Typer has another name.
COMMANDS: dict[str, str] = {
    "demo": "demo",
    "init": "init",
    "serve": "serve",
    "check": "check",
    "doctor": "doctor",
    "explain": "explain",
    "login": "login",
    "ask": "ask",
    "list": "requests:list_requests",
    "show": "requests",
    "decide": "requests",
    "cancel": "requests",
    "stats": "stats",
    "learned": "learned",
    "audit": "audit",
    "export": "export",
    "redact": "redact",
    "mcp": "mcp",
    "overlay": "overlay",
}

app = typer.Typer(
    help="Human approval for AI and GUI agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for name, place in COMMANDS.items():
    module, _, attribute = place.partition(":")
    command = getattr(import_module(f"handraise.cli.{module}"), attribute or name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        app.command(name)(command)
for verb in VERBS.values():
    app.command(verb.name, help=verb.help)(command_for(verb))


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(version("handraise"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def _explain(error: Exception) -> str | None:
    from handraise.bot.config.faults import ConfigError
    from handraise.core.privacy.masking import visible
    from handraise.core.problem import Problem
    from handraise.store.cases import NewerFormat
    from handraise.store.connection import StoreError
    from handraise.store.private_redis import RedisMissing

    if isinstance(error, StoreError):
        return f"Redis does not answer ({error}). Is `handraise serve` running with this config?"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return (
        visible(str(error)) if isinstance(error, ConfigError | RedisMissing | Problem | NewerFormat) else None
    )


def main() -> None:
    try:
        app(prog_name="handraise")
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        console(stderr=True).print(message, style="red")
        sys.exit(1)
