"""The `handraise` command. Each command is imported only when it is asked for."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from handraise.cli.plain import fail
from handraise.util import distribution

# Command -> "module", or "module:attribute" where the function or group has another name.
COMMANDS: dict[str, str] = {
    "demo": "admin.demo",
    "init": "admin.init",
    "serve": "admin.serve",
    "check": "admin.check",
    "test": "admin.policy_test:run_cases",
    "sources": "admin.sources",
    "doctor": "admin.doctor",
    "explain": "admin.explain",
    "login": "admin.login",
    "ask": "agent.ask",
    "run": "agent.run",
    "hook": "agent.hook",
    "list": "people.requests:list_requests",
    "show": "people.requests",
    "decide": "people.requests",
    "cancel": "people.requests",
    "grants": "people.grants",
    "away": "people.away",
    "back": "people.away",
    "stats": "admin.stats",
    "learned": "admin.learned",
    "audit": "admin.audit",
    "export": "admin.export",
    "redact": "agent.redact",
    "gateway": "agent.gateway",
    "mcp": "agent.mcp",
    "overlay": "people.overlay",
}
# The commands that handraise-client has too, and the extra that each needs there.
IN_CLIENT = dict.fromkeys(
    ["ask", "run", "hook", "list", "show", "decide", "cancel", "grants", "away", "back"], ""
) | {
    "gateway": "mcp",
    "mcp": "mcp",
    "overlay": "desktop",
    "redact": "ocr",
}


class _Handover(click.Command):
    """Passes its arguments on untouched."""

    def __init__(self, name: str, help: str | None, run: Callable[[list[str]], object]) -> None:
        super().__init__(name, help=help)
        self._run = run

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        self._run(ctx.args)


def _from_typer(name: str, command: Any) -> click.Command:
    import typer

    group = typer.Typer(add_completion=False, rich_markup_mode=None)
    if isinstance(command, typer.Typer):
        group.add_typer(command, name=name)
    else:
        group.command(name)(command)
    group.callback()(lambda: None)  # or Typer would make its only command the root
    built: Any = typer.main.get_command(group)
    return _Handover(name, built.commands[name].help, lambda args: built.main([name, *args], "handraise"))


def _load(name: str) -> click.Command:
    if name not in IN_CLIENT and not distribution.HAS_SERVICE:
        return _Handover(name, "(needs the service)", lambda _: fail(distribution.NEEDS_SERVICE, 2))
    module, _, attribute = COMMANDS[name].partition(":")
    try:
        command = getattr(import_module(f"handraise.cli.{module}"), attribute or name)
    except ModuleNotFoundError as error:
        if not (extra := IN_CLIENT.get(name)):
            raise
        advice = f"{error.name} is not installed. {distribution.how_to_add(extra)}"
        return _Handover(name, f"(needs the {extra} extra)", lambda _: fail(advice, 2))
    return command if isinstance(command, click.Command) else _from_typer(name, command)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from handraise.engine.actions.verbs import VERBS

        return [*COMMANDS, *VERBS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return _load(cmd_name)
        from handraise.cli.people.requests import command_for
        from handraise.engine.actions.verbs import VERBS
        from handraise.util.spelling import nearest

        if cmd_name not in VERBS:
            ctx.fail(f"No such command {cmd_name!r}; {nearest(cmd_name, self.list_commands(ctx))}")
        return command_for(VERBS[cmd_name])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)  # Click's own 1 would read as a person's no


def _print_version(ctx: click.Context, _: object, asked: bool) -> None:
    if asked:
        click.echo(distribution.version())
        ctx.exit()


@click.group(cls=_Commands)
@click.option(
    "--version", is_flag=True, expose_value=False, callback=_print_version, help="Print the version."
)
def app() -> None:
    """Human approval for AI and GUI agents."""


def _explain(error: Exception) -> str | None:
    from handraise.privacy.masking import visible
    from handraise.util.problem import Problem

    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, Problem):
        return visible(str(error))
    if not distribution.HAS_SERVICE:
        return None
    from handraise.bot.config.faults import ConfigError
    from handraise.store.redis.connection import StoreError
    from handraise.store.redis.private_server import RedisMissing
    from handraise.store.requests.cases import NewerFormat

    if isinstance(error, StoreError):
        return f"Redis does not answer ({error}). Is `handraise serve` running with this config?"
    return visible(str(error)) if isinstance(error, ConfigError | RedisMissing | NewerFormat) else None


def main() -> None:
    try:
        app(prog_name="handraise")
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        fail(message)
