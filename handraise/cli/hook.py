"""`handraise hook`: a coding agent's pre-tool hook, and its installation."""

import json
import os
from importlib.util import find_spec
from pathlib import Path

import click

from handraise import Client, HandraiseError
from handraise.agent_runtime.hooks import judging, settings
from handraise.agent_runtime.hooks.claude import CLAUDE
from handraise.agent_runtime.hooks.client import CodingAgent
from handraise.agent_runtime.hooks.codex import CODEX
from handraise.agent_runtime.hooks.gemini import GEMINI
from handraise.agent_runtime.protocol.session import DEFAULT_URL
from handraise.cli.plain import fail
from handraise.core.distribution import how_to_add

AGENTS = {each.name: each for each in (CLAUDE, CODEX, GEMINI)}
_SECONDS = 570

client_argument = click.argument("client", type=click.Choice(list(AGENTS), case_sensitive=False))
settings_option = click.option(
    "--settings",
    "path",
    type=Path,
    metavar="FILE",
    help="A project's or managed settings. Default: the user's.",
)


@click.group()
def hook() -> None:
    """Put a coding agent's tool calls under the policy."""


def _add_hook(agent: CodingAgent, default_seconds: int) -> None:
    @hook.command(agent.name, help=f"{agent.label}'s {agent.event} hook, on standard input and output.")
    @click.option(
        "--timeout",
        type=click.FloatRange(0, 7 * 86400, min_open=True),
        metavar="SECONDS",
        default=default_seconds,
        show_default=True,
        help="Deny after this long. Keep it 30 below the client's own limit.",
    )
    @click.option("--connection", type=Path, metavar="FILE", help="As `hook install` writes it.")
    def answer(timeout: float, connection: Path | None) -> None:
        if said := agent.answer(*judging.judge(agent, timeout, connection)):
            click.echo(json.dumps(said))


# Within the limit that each client sets for a hook whose settings name none.
_add_hook(CLAUDE, _SECONDS)
_add_hook(CODEX, _SECONDS)
_add_hook(GEMINI, 30)


@hook.command()
@client_argument
@click.option("--url", envvar="HANDRAISE_URL", default=DEFAULT_URL, help="Default: HANDRAISE_URL.")
@click.option("--token", envvar="HANDRAISE_TOKEN", help="An agent's token. Default: HANDRAISE_TOKEN.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 7 * 86400),
    metavar="SECONDS",
    default=_SECONDS,
    show_default=True,
    help="How long a call waits for people.",
)
@settings_option
def install(client: str, url: str, token: str | None, timeout: int, path: Path | None) -> None:
    """Add the hook to a client's settings, and keep the rest of them."""
    agent = AGENTS[client]
    if not (find_spec("tree_sitter") and find_spec("tree_sitter_bash")):
        fail(f"The hook needs its shell parser. {how_to_add('hooks')}", 2)
    try:
        # With a wrong address or token the hook would deny every call.
        with Client(url, token, patience=2) as trial:
            trial.unclaimed(task="handraise-hook-install")
    except HandraiseError as error:
        fail(f"The hook was not installed. {error}", 2)
    path = path or agent.home() / agent.settings_file
    settings.install(agent, path, settings.Connection(url, token), timeout)
    click.echo(
        f"Added the hook to {path}. Its token is in {settings.connection_file(agent)}.\n{agent.next_step}"
    )
    if os.environ.get("HANDRAISE_TOKEN"):
        click.echo(
            "The hook no longer needs HANDRAISE_TOKEN. Unset it, so that the agent's shell has no token."
        )


@hook.command()
@client_argument
@settings_option
def uninstall(client: str, path: Path | None) -> None:
    """Take the hook out of a client's settings."""
    agent = AGENTS[client]
    own, token = agent.home() / agent.settings_file, settings.connection_file(agent)
    if not settings.uninstall(agent, path or own):
        return click.echo(f"{path or own} has no Handraise hook.")
    click.echo(f"Took the hook out of {path or own}.")
    if path is None:
        token.unlink(missing_ok=True)
    elif token.exists():
        click.echo(f"Delete {token} if no other settings use the hook.")


@hook.command()
def policy() -> None:
    """Print a starter policy, for handraise.yaml."""
    click.echo(Path(settings.__file__).with_name("policy.yaml").read_text("utf-8"), nl=False)
