"""`handraise hook`: a coding agent's pre-tool hook, and its installation."""

import json
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import click

from handraise import Client, HandraiseError
from handraise.agent_runtime.hooks import pre_tool, settings
from handraise.agent_runtime.hooks.client import CodingAgent
from handraise.agent_runtime.hooks.clients import CLIENTS
from handraise.agent_runtime.protocol.session import DEFAULT_URL
from handraise.cli.common import fail
from handraise.util.distribution import how_to_add

_SECONDS = 570

client_argument = click.argument("client", type=click.Choice(list(CLIENTS), case_sensitive=False))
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


def _add_hook(agent: CodingAgent) -> None:
    @hook.command(agent.name, help=f"{agent.label}'s {agent.event} hook, on standard input and output.")
    @click.option(
        "--timeout",
        type=click.FloatRange(0, 7 * 86400, min_open=True),
        metavar="SECONDS",
        default=agent.default_seconds,
        show_default=True,
        help="Deny after this long. Keep it 30 below the client's own limit.",
    )
    @click.option("--connection", type=Path, metavar="FILE", help="A JSON file with `url` and `token`.")
    @click.option(
        "--profile", metavar="NAME", help="Use the connection that `hook install` saved for this user."
    )
    @click.option("--url", help="The service, whatever the connection says.")
    def answer(timeout: float, connection: Path | None, profile: str | None, url: str | None) -> None:
        file = connection or (settings.profile_file(agent, profile) if profile else None)

        def find() -> settings.Connection:
            found = settings.read_connection(file) if file else settings.Connection()
            return found._replace(url=url or found.url)

        if said := pre_tool.respond(agent, timeout, find, file):
            with suppress(BrokenPipeError):  # The client has gone.
                click.echo(json.dumps(said))


for each in CLIENTS.values():
    _add_hook(each)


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
    agent = CLIENTS[client]
    if not (find_spec("tree_sitter") and find_spec("tree_sitter_bash")):
        fail(f"The hook needs its shell parser. {how_to_add('hooks')}", 2)
    if sys.platform == "win32":
        fail("On Windows a client lets the call run when this hook cannot start. Install both in WSL.", 2)
    if path is not None and settings.is_managed(agent, path):
        settings.install(agent, path, url, timeout)
        click.echo(
            f"Added the hook to {path}. Each user gives it a token with `handraise hook install {client}`."
        )
        return
    try:
        # With a wrong address or token the hook would deny every call.
        with Client(url, token, patience=2) as trial:
            trial.unclaimed(task="handraise-hook-install")
    except HandraiseError as error:
        fail(f"The hook was not installed. {error}", 2)
    # A second hook beside a managed one would ask everything twice.
    managed = (
        None if path else next((each for each in agent.managed() if settings.has_hook(agent, each)), None)
    )
    path = managed or path or settings.own_settings(agent)
    if not managed:
        settings.install(agent, path, url, timeout)
    profile = settings.profile_of(agent, path)
    settings.save_connection(agent, profile, settings.Connection(url, token))
    click.echo(
        f"The hook is in {path}. Its token is in {settings.profile_file(agent, profile)}.\n{agent.next_step}"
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
    agent = CLIENTS[client]
    if not settings.has_hook(agent, path := path or settings.own_settings(agent)):
        return click.echo(f"{path} has no Handraise hook.")
    settings.uninstall(agent, path)
    if not settings.is_managed(agent, path):
        settings.profile_file(agent, settings.profile_of(agent, path)).unlink(missing_ok=True)
    click.echo(f"Took the hook out of {path}.")


@hook.command()
def policy() -> None:
    """Print a starter policy, for handraise.yaml."""
    click.echo(Path(settings.__file__).with_name("policy.yaml").read_text("utf-8"), nl=False)
