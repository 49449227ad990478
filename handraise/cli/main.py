"""The `handraise` command. Each command is imported only when it is asked for."""

import sys
from importlib import import_module
from typing import Any

import click

from handraise.cli.common import fail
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
    "passkeys": "admin.passkeys",
    "ask": "agent.ask",
    "run": "agent.run",
    "plan": "agent.plan",
    "hook": "agent.hook",
    "enroll": "agent.enroll",
    "tokens": "people.tokens",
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
    ["ask", "run", "plan", "hook", "list", "show", "decide", "cancel", "grants", "away", "back"], ""
) | {
    "enroll": "",
    "tokens": "",
    "gateway": "mcp",
    "mcp": "mcp",
    "overlay": "desktop",
    "redact": "ocr",
}


def _missing(name: str, help: str, advice: str) -> click.Command:
    """Takes any arguments, and says what to install."""
    settings = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, settings, lambda: fail(advice, 2), help=help, add_help_option=False)


def _load(name: str) -> click.Command:
    if name not in IN_CLIENT and not distribution.HAS_SERVICE:
        return _missing(name, "(needs the service)", distribution.NEEDS_SERVICE)
    module, _, attribute = COMMANDS[name].partition(":")
    try:
        command: click.Command = getattr(import_module(f"handraise.cli.{module}"), attribute or name)
    except ModuleNotFoundError as error:
        if not (extra := IN_CLIENT.get(name)):
            raise
        advice = f"{error.name} is not installed. {distribution.how_to_add(extra)}"
        return _missing(name, f"(needs the {extra} extra)", advice)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from handraise.engine.actions.verbs import VERBS

        names = list(COMMANDS)
        after = names.index("decide") + 1
        return [*names[:after], *VERBS, *names[after:]]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Click would cut each summary to one line."""
        found = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.get_short_help_str(200)) for name, each in found.items() if each])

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
    from handraise.privacy.invisible import visible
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
