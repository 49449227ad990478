"""`handraise ask`: a question from a shell script."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from handraise import Client, Decision, Paused, Refused, Unavailable
from handraise.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    console,
    fail,
    print_json,
    read_pairs,
)
from handraise.core import exact_json
from handraise.core.request import Risk

NO, BAD_REQUEST, SILENCE, UNAVAILABLE = 1, 2, 3, 4


def ask(
    action: Annotated[str, typer.Argument(help="What rules match, such as deploy.")],
    title: Annotated[str, typer.Argument(help="What people read.")],
    arg: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An argument: JSON if it reads as JSON, else text."),
    ] = None,
    editable: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An argument that may be changed; needs --json.")
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Repeat it to ask for a choice, which is printed."),
    ] = None,
    reasoning: Annotated[str, typer.Option(help="Why.")] = "",
    risk: Annotated[Risk, typer.Option()] = "high",
    screenshot: Annotated[Path | None, typer.Option(help="A picture for the card.")] = None,
    key: Annotated[str | None, typer.Option(help="The same key rejoins the request and its answer.")] = None,
    task: Annotated[str | None, typer.Option(help="Groups the requests of one run.")] = None,
    requester: Annotated[
        str | None, typer.Option(help="The person this is for, who cannot approve it.")
    ] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds. The default is the rule's.")] = None,
    on_timeout: Annotated[
        Literal["expire", "skip", "pause"], typer.Option(help="pause leaves it open.")
    ] = "expire",
    agent: Annotated[str | None, typer.Option(help="Ask as this agent of the config.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    json: JsonOption = False,
) -> None:
    """Ask a person and wait. Exits 0 only on a yes.

    1: refused or withdrawn. 2: a bad request. 3: nobody answered in time. 4: Handraise did not answer.
    Uses HANDRAISE_URL and HANDRAISE_TOKEN, or else the config.
    """
    if editable and not json:
        fail(
            "--editable needs --json: the script must read the edited arguments, and use those.", BAD_REQUEST
        )
    fields: dict[str, Any] = {
        "args": _arguments(arg or []),
        "editable": editable,
        "reasoning": reasoning,
        "risk": risk,
        "screenshot": screenshot,
        "key": key,
        "task": task,
        "requester": requester,
        "timeout": timeout,
        "on_timeout": on_timeout,
    }
    try:
        with _client(config, agent) as client:
            if option:
                decision = client.choose(action, title, option, **fields)
            else:
                decision = client.approve(action, title, **fields)
    except Paused as paused:
        if json:
            print_json({"request_id": paused.ticket.id, "url": paused.ticket.url, "status": "paused"})
        fail(str(paused), SILENCE)
    except Unavailable as error:
        fail(_safe(error), UNAVAILABLE)
    except Refused as error:
        fail(_safe(error), BAD_REQUEST)
    if decision and decision.edited and not json:  # an earlier call under this key allowed edits
        fail("This was approved with other arguments. Read them with --json.", NO)
    _print(decision, json)
    if not decision:
        raise typer.Exit(SILENCE if decision.via == "timeout" else NO)


def _arguments(pairs: list[str]) -> dict[str, Any]:
    texts, values = read_pairs(pairs, "--arg", as_text=True), read_pairs(pairs, "--arg")
    if len(values) < len(pairs):
        fail("--arg names one argument twice. Give each name once.", BAD_REQUEST)
    # A commit such as 12e4567 is no number: the approver must see what the script holds.
    return {
        name: texts[name] if exact_json.is_number(value) and exact_json.dumps(value) != texts[name] else value
        for name, value in values.items()
    }


def _client(config: Path, agent: str | None) -> Client:
    url = os.environ.get("HANDRAISE_URL", "")
    if url.startswith(("redis", "unix")):
        return Client(agent=agent)
    if agent is None and (os.environ.get("HANDRAISE_TOKEN") or not config.exists()):
        return Client()
    from handraise.bot.config.faults import ConfigError
    from handraise.bot.desk.desk import Desk

    try:
        setup = Desk.open(config).setup
    except ConfigError as error:
        fail(_safe(error), BAD_REQUEST)
    tokens = {name: each.token[0] for name, each in setup.config.agents.items() if each.token}
    name = agent or (next(iter(tokens)) if len(tokens) == 1 else "")
    if name not in tokens:
        fail(
            f"Pass --agent with one of {', '.join(tokens) or 'the agents'}, or set HANDRAISE_TOKEN.",
            BAD_REQUEST,
        )
    return Client(url or setup.public_url, tokens[name].get_secret_value())


def _print(decision: Decision, json: bool) -> None:
    if json:
        names = ("request_id", "url", "status", "by", "via", "at", "args", "edited", "choice", "feedback")
        print_json({name: getattr(decision, name) for name in names})
        return
    console(stderr=True).print(_safe(decision.summary))
    if decision.choice is not None:
        typer.echo(decision.choice)


def _safe(text: object) -> str:
    from handraise.core.privacy.masking import visible

    return visible(str(text))
