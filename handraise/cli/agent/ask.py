"""`handraise ask`: a question from a shell script. `handraise run` asks in the same way."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click

from handraise import Client, Decision, Paused, Refused, Unavailable
from handraise.cli.common import config_option, fail, json_option, print_json, read_pairs
from handraise.model.request import Risk
from handraise.privacy.invisible import visible
from handraise.util import distribution, exact_json

NO, BAD_REQUEST, SILENCE, UNAVAILABLE = 1, 2, 3, 4

_OPTIONS = [
    click.argument("action"),
    click.argument("title"),
    click.option(
        "--arg", multiple=True, metavar="NAME=VALUE", help="An argument: JSON if it reads as JSON, else text."
    ),
    click.option("--editable", multiple=True, metavar="NAME", help="An argument that may be changed."),
    click.option("--reasoning", help="Why."),
    click.option("--risk", type=click.Choice(get_args(Risk)), default="high", show_default=True),
    click.option("--screenshot", type=Path, metavar="FILE", help="A picture for the card."),
    click.option("--key", help="The same key rejoins the request and its answer."),
    click.option("--task", envvar="HANDRAISE_TASK", help="Groups the requests of one run."),
    click.option("--requester", help="The person this is for, who cannot approve it."),
    click.option("--timeout", type=float, help="Seconds. The default is the rule's."),
    click.option(
        "--on-timeout",
        type=click.Choice(["expire", "skip", "pause"]),
        default="expire",
        show_default=True,
        help="pause leaves it open.",
    ),
    click.option("--agent", help="Ask as this agent of the config."),
    config_option,
    json_option,
]


def question_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@question_options
@click.option("--option", multiple=True, metavar="LABEL", help="Repeat it to ask for a choice.")
def ask(arg: Sequence[str], **question: Any) -> None:
    """Ask a person and wait. Exits 0 only on a yes.

    ACTION is what rules match, such as deploy, and TITLE is what people read. A choice is printed.

    1: refused or withdrawn. 2: a bad request. 3: nobody answered in time. 4: Handraise did not answer.
    Uses HANDRAISE_URL and HANDRAISE_TOKEN, or else the config.
    """
    as_json = question["as_json"]
    if question["editable"] and not as_json:
        fail(
            "--editable needs --json: the script must read the edited arguments, and use those.", BAD_REQUEST
        )
    with a_yes(args=read_arguments(arg), **question) as decision:
        if decision.edited and not as_json:  # an earlier call under this key allowed edits
            fail("This was approved with other arguments. Read them with --json.", NO)
        if decision.choice is not None and not as_json:
            click.echo(decision.choice)


@contextmanager
def a_yes(
    action: str,
    title: str,
    agent: str | None,
    config: Path,
    as_json: bool,
    option: Sequence[str] = (),
    **fields: Any,
) -> Iterator[Decision]:
    """Asks, and says how it went. Anything but a yes ends the program with its exit status."""
    try:
        with agent_client(config, agent) as client:
            if option:
                decision = client.choose(action, title, option, **fields)
            else:
                decision = client.approve(action, title, **fields)
            _print(decision, as_json)
            if not decision:
                sys.exit(SILENCE if decision.via == "timeout" else NO)
            yield decision
    except Paused as paused:
        if as_json:
            print_json({"request_id": paused.ticket.id, "url": paused.ticket.url, "status": "paused"})
        fail(str(paused), SILENCE)
    except Unavailable as error:
        fail(visible(str(error)), UNAVAILABLE)
    except Refused as error:
        fail(visible(str(error)), BAD_REQUEST)


def read_arguments(pairs: Sequence[str]) -> dict[str, Any]:
    texts, values = read_pairs(pairs, "--arg", as_text=True), read_pairs(pairs, "--arg")
    if len(values) < len(pairs):
        fail("--arg names one argument twice. Give each name once.", BAD_REQUEST)
    # A commit such as 12e4567 is no number: the approver must see what the script holds.
    return {
        name: texts[name] if exact_json.is_number(value) and exact_json.dumps(value) != texts[name] else value
        for name, value in values.items()
    }


def agent_client(config: Path, agent: str | None) -> Client:
    url = os.environ.get("HANDRAISE_URL", "")
    if url.startswith(("redis", "unix")):
        return Client(agent=agent)
    if agent is None and (
        os.environ.get("HANDRAISE_TOKEN") or not (config.exists() and distribution.HAS_SERVICE)
    ):
        return Client()
    if not distribution.HAS_SERVICE:
        fail(
            "--agent reads the config, which only the service can. Set HANDRAISE_TOKEN instead.", BAD_REQUEST
        )
    from handraise.bot.commands.handler import Commands
    from handraise.bot.config.faults import ConfigError

    try:
        setup = Commands.open(config).setup
    except ConfigError as error:
        fail(visible(str(error)), BAD_REQUEST)
    tokens = {name: each.token[0] for name, each in setup.config.agents.items() if each.token}
    name = agent or (next(iter(tokens)) if len(tokens) == 1 else "")
    if name not in tokens:
        fail(
            f"Pass --agent with one of {', '.join(tokens) or 'the agents'}, or set HANDRAISE_TOKEN.",
            BAD_REQUEST,
        )
    return Client(url or setup.public_url, tokens[name].get_secret_value())


def as_printed(decision: Decision) -> dict[str, Any]:
    """Without the receipt, since what a script prints ends up in logs."""
    names = ("request_id", "url", "status", "by", "via", "at", "args", "edited", "choice", "feedback")
    return {name: getattr(decision, name) for name in names}


def _print(decision: Decision, as_json: bool) -> None:
    if as_json:
        print_json(as_printed(decision))
    else:
        click.echo(visible(decision.summary), err=True)
