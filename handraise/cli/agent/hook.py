"""`handraise hook`: a coding agent's pre-tool hook, and its installation."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from handraise import Client, HandraiseError
from handraise.agent_runtime.hooks import entry, settings
from handraise.agent_runtime.hooks.client import CodingAgent, Options
from handraise.agent_runtime.hooks.clients import CLIENTS
from handraise.agent_runtime.protocol.session import DEFAULT_URL
from handraise.cli.common import config_option, console, fail, json_option, print_json
from handraise.util.distribution import HAS_SERVICE, NEEDS_SERVICE, how_to_add

_SECONDS = 570
_CAUSES = 15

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
    about, settings = f"{agent.label}'s hook, on standard input and output.", {"ignore_unknown_options": True}

    @hook.command(agent.name, help=about, context_settings=settings, add_help_option=False)
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
    def answer(arguments: tuple[str, ...]) -> None:
        entry.main(agent, arguments)


for each in CLIENTS.values():
    _add_hook(each)


@hook.command()
@client_argument
@click.option("--url", envvar="HANDRAISE_URL", default=DEFAULT_URL, help="Default: HANDRAISE_URL.")
@click.option(
    "--token", envvar="HANDRAISE_TOKEN", help="An agent's token. Default: HANDRAISE_TOKEN, or enrol."
)
@click.option(
    "--timeout",
    type=click.IntRange(1, entry.MOST_SECONDS),
    metavar="SECONDS",
    default=_SECONDS,
    show_default=True,
    help="How long a call waits for people.",
)
@click.option("--relay", is_flag=True, help='Also send its own prompts, questions, plans and "finished".')
@click.option(
    "--hold",
    type=click.IntRange(0, entry.MOST_SECONDS),
    metavar="SECONDS",
    default=0,
    help='With --relay: wait this long for a reply to "finished", where that keeps the terminal busy.',
)
@click.option(
    "--reads-when-down",
    is_flag=True,
    help="While the service is down, leave calls that only read in the project to the client.",
)
@settings_option
def install(client: str, url: str, token: str | None, path: Path | None, **chosen: Any) -> None:
    """Add the hook to a client's settings, and keep the rest of them."""
    agent, options = CLIENTS[client], Options(url=url, **chosen)
    if options.hold and not options.relay:
        fail('--hold is for the "finished" that --relay sends. Add --relay.', 2)
    if not (find_spec("tree_sitter") and find_spec("tree_sitter_bash")):
        fail(f"The hook needs its shell parser. {how_to_add('hooks')}", 2)
    if sys.platform == "win32":
        fail("On Windows a client lets the call run when this hook cannot start. Install both in WSL.", 2)
    if path is not None and settings.is_managed(agent, path):
        settings.install(agent, path, options)
        click.echo(
            f"Added the hook to {path}. Each user gives it a token with `handraise hook install {client}`."
        )
        return
    if not token and url.startswith(("http://", "https://")):
        from handraise.cli.agent.enroll import enroll_machine

        click.echo("No --token was given, so this enrols the machine.", err=True)
        token = enroll_machine(url.rstrip("/")).token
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
        settings.install(agent, path, options)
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
@click.option("--abstain", is_flag=True, help="Leave what is not dangerous to the client's own permissions.")
def policy(abstain: bool) -> None:
    """Print a starter policy, for handraise.yaml."""
    folder = Path(settings.__file__).parent
    text = (folder / "policy.yaml").read_text("utf-8")
    if abstain:
        text = text.partition("  - name: coding-agent-reads")[0]
        text += (folder / "policy_abstain.yaml").read_text("utf-8")
    click.echo(text, nl=False)


@hook.command()
@click.argument("transcripts", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--agent", help="The agent whose token the hook would have. Default: the config's first.")
@config_option
@json_option
def replay(transcripts: tuple[Path, ...], agent: str | None, config: Path, as_json: bool) -> None:
    """Count the questions that a config would have asked in past sessions. Nothing is run or sent."""
    if not HAS_SERVICE:
        fail(NEEDS_SERVICE, 2)
    import time

    from handraise.agent_runtime.hooks.transcripts import read_transcripts, requests_of
    from handraise.bot.reports.offline import open_offline
    from handraise.bot.reports.questions import count_questions
    from handraise.cli.tables import print_table
    from handraise.privacy.invisible import visible
    from handraise.util.spelling import nearest

    setup = open_offline(config, time.time()).setup
    if agent is not None and agent not in setup.config.agents and not setup.enrolled_by(agent):
        fail(f"--agent: unknown agent {agent!r}; {nearest(agent, setup.config.agents)}", 2)
    if not (calls := read_transcripts(transcripts)):
        fail("These hold no tool call. Name a client's folder of sessions, such as ~/.claude/projects.", 2)
    agent = agent or next(iter(setup.config.agents), "coding-agent")
    report = count_questions(setup, agent, ((each.at, requests_of(each)) for each in calls))
    if as_json:
        return print_json(report)
    out = console()
    out.print(f"Sessions: {report.sessions:,}. Calls: {report.calls:,}.")
    out.print(
        f"Questions: {report.questions:,}, or {report.per_100_calls:.1f} in 100 calls, with each grant taken."
    )
    out.print(f"With no grant taken: {report.without_grants:,}. For an admin: {report.for_admins:,}.")
    out.print("Outcomes: " + ", ".join(f"{name} {count:,}" for name, count in report.outcomes.items()))
    rows = ([e.count, e.rule, visible(e.effects), visible(e.example)] for e in report.causes[:_CAUSES])
    print_table("The commonest causes", ["Questions", "Rule", "Effects", "Example"], rows)
