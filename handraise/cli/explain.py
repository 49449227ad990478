"""handraise explain"""

import codecs
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from handraise.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    console,
    fail,
    open_desk,
    print_json,
    read_pairs,
)

if TYPE_CHECKING:
    from handraise.bot.reports.explain import Explanation


def explain(
    action: Annotated[
        str | None, typer.Argument(help="The sample request's action.", show_default=False)
    ] = None,
    arg: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE; JSON where it is JSON, else text.")
    ] = None,
    request: Annotated[Path | None, typer.Option(help="A whole request as JSON; - for stdin.")] = None,
    agent: Annotated[str | None, typer.Option(help="Default: the config's first.")] = None,
    risk: str | None = None,
    confidence: float | None = None,
    requester: str | None = None,
    at: Annotated[
        str | None, typer.Option(help="Such as '2026-03-31 23:00', in the config's time zone.")
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(help="Hold history against this draft config instead.")
    ] = None,
    days: Annotated[int, typer.Option(min=1, help="How much history to replay.")] = 30,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show which rule and which people a request would get, and why."""
    if replay is not None:
        return _replay(config, replay, days, as_json)

    from handraise.bot.desk.desk import Desk
    from handraise.bot.desk.opening import check_requester
    from handraise.bot.reports import explain as explaining
    from handraise.core import exact_json
    from handraise.core.request import Request
    from handraise.core.spelling import nearest
    from handraise.routing.schedule import in_zone, read_moment

    fields: dict[str, Any] = {}
    if request is not None:
        text = sys.stdin.buffer.read() if str(request) == "-" else request.read_bytes()
        fields = exact_json.parse(text.removeprefix(codecs.BOM_UTF8), dict[str, Any])
    given = {"action": action, "risk": risk, "confidence": confidence, "requester": requester}
    fields = {
        "title": "A sample",
        **fields,
        **{name: value for name, value in given.items() if value is not None},
    }
    if "action" not in fields:
        fail("Name an action, as in: handraise explain refund --arg amount=1200", 2)
    if arg and isinstance(fields.get("args", {}), dict):
        fields["args"] = {**fields.get("args", {}), **read_pairs(arg, "--arg")}
    setup = Desk.open(config).setup
    agent = agent or next(iter(setup.config.agents), "agent")
    if setup.config.agents and agent not in setup.config.agents:
        fail(f"--agent: unknown agent {agent!r}; {nearest(agent, setup.config.agents)}", 2)
    try:
        moment = time.time() if at is None else in_zone(read_moment(at), setup.config.timezone).timestamp()
    except ValueError as error:
        fail(f"--at: {error}", 2)
    sample = exact_json.parse(exact_json.encode(fields), Request)
    check_requester(setup, sample.requester)
    result = explaining.explain(setup.loaded, setup.router.roster, agent, sample, moment)
    return print_json(result) if as_json else _print(result)


def _replay(config: Path, draft: Path, days: int, as_json: bool) -> None:
    from handraise.bot.config.reader import load_config
    from handraise.bot.reports.replay import replay
    from handraise.cli.replay import print_replay

    print_replay(replay(open_desk(config).store, load_config(draft), time.time(), days), as_json)


_MEANINGS = {
    "ask": "people are asked",
    "confidence": "it goes ahead if the agent is sure enough; otherwise people are asked",
    "notify": "it goes ahead, and the first step is told",
    "allow": "it goes ahead",
    "deny": "it is refused",
}


def _span(seconds: float) -> str:
    unit, size = next(
        ((u, s) for u, s in (("d", 86400), ("h", 3600), ("m", 60)) if seconds % s == 0), ("s", 1)
    )
    return f"{seconds / size:g}{unit}"


def _print(result: "Explanation") -> None:
    out = console()
    for each in result.passed:
        out.print(f"Not {each.rule}: {each.when} is false", style="dim")
    out.print(
        f"Rule {result.rule}: {f'{result.when} is true' if result.when else 'it has no condition'}",
        style="bold",
    )
    out.print(f"Autonomy {result.autonomy}: {_MEANINGS[result.autonomy]}")
    for number, step in enumerate(result.steps, 1):
        people = ", ".join(step.people) or "nobody, so it is passed over"
        when = f"after {_span(step.after)}" if step.after else "at once"
        via = ", ".join([*step.via, "the web inbox"])
        out.print(f"  Step {number}, {when}: {', '.join(step.to)} = {people}; by {via}")
    if result.autonomy in ("ask", "confidence"):
        needed = result.approvals
        quorum = (
            needed if isinstance(needed, int) else ", ".join(f"{n} from {role}" for role, n in needed.items())
        )
        out.print(f"Approvals needed: {quorum}. Times out after {_span(result.timeout)}. As of {result.at}.")
    for note in result.notes:
        out.print(note, style="yellow")
