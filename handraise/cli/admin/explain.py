"""handraise explain"""

import time
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Any, get_args

import click
from msgspec.structs import replace

from handraise.cli.admin.audit_history import read_time
from handraise.cli.common import (
    config_option,
    console,
    fail,
    json_option,
    open_commands,
    print_json,
    read_pairs,
)
from handraise.model.request import Risk
from handraise.util.durations import duration
from handraise.util.files import text_of

if TYPE_CHECKING:
    from handraise.bot.audit.history.past import Past
    from handraise.bot.commands.handler import Commands
    from handraise.bot.reports.explain import Explanation


@click.command()
@click.argument("action", required=False)
@click.option("--arg", multiple=True, help="NAME=VALUE; JSON where it is JSON, else text.")
@click.option("--request", type=click.Path(path_type=Path), help="A whole request as JSON; - for stdin.")
@click.option("--agent", help="Default: the config's first.")
@click.option("--risk", type=click.Choice(get_args(Risk), case_sensitive=False), help="Default: high.")
@click.option("--confidence", type=click.FloatRange(0, 1), help="How sure the agent is.")
@click.option("--requester", help="The person whom the agent acts for.")
@click.option("--at", help="Such as '2026-03-31 23:00'. A past time is judged by the record.")
@click.option("--current", is_flag=True, help="With a past --at, use today's rules and people all the same.")
@click.option(
    "--replay", type=click.Path(path_type=Path), help="Hold history against this draft config instead."
)
@click.option(
    "--days", type=click.IntRange(min=1), default=30, show_default=True, help="How much history to replay."
)
@config_option
@json_option
def explain(
    action: str | None,
    arg: tuple[str, ...],
    request: Path | None,
    agent: str | None,
    risk: str | None,
    confidence: float | None,
    requester: str | None,
    at: str | None,
    current: bool,
    replay: Path | None,
    days: int,
    config: Path,
    as_json: bool,
) -> None:
    """Show which rule and which people a request with this ACTION would get, and why."""
    if replay is not None:
        return _replay(config, replay, days, as_json)

    from handraise.bot.commands.handler import Commands
    from handraise.bot.config.reader import load_config
    from handraise.bot.directory.setup import Setup
    from handraise.bot.reports import explain as explaining
    from handraise.model.request import Request
    from handraise.routing.people.roster import Roster
    from handraise.util import exact_json, limits
    from handraise.util.spelling import nearest

    fields: dict[str, Any] = {}
    if request is not None:
        with click.open_file(request, "rb") as file:
            if len(text := file.read(limits.BODY_BYTES + 1)) > limits.BODY_BYTES:
                fail(f"{request} is larger than any request. Name a JSON file with one request's fields.", 2)
        fields = exact_json.parse(text_of(text, "replace"), dict[str, Any])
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
    loaded = load_config(config, needs_secrets=False)
    commands = None if loaded.unset else Commands.open(config)
    setup = commands.setup if commands else Setup(loaded, Roster(), loaded.data_dir)
    moment, is_recorded = read_time("--at", at, setup.config.timezone) if at else time.time(), False
    notes = []
    if at and moment < time.time():
        past = None if current or commands is None else _past(commands, moment)
        if past is not None and past.begins_at is not None:
            setup, notes, is_recorded = past.setup(setup.loaded), past.gaps, True
        else:
            cause = "" if current else " The record does not reach back to then, or cannot be read from here."
            notes = [f"These are today's rules and people, and not those of that time.{cause}"]
    agent = agent or next(iter(setup.config.agents), "agent")
    if setup.config.agents and agent not in setup.config.agents and not setup.enrolled_by(agent):
        fail(f"--agent: unknown agent {agent!r}; {nearest(agent, setup.config.agents)}", 2)
    sample = exact_json.parse(exact_json.encode(fields), Request)
    result = explaining.explain(setup.loaded, setup.router.roster, agent, sample, moment)
    result = replace(result, notes=result.notes + notes, from_record=is_recorded)
    return print_json(result) if as_json else _print(result)


def _past(commands: "Commands", moment: float) -> "Past | None":
    from handraise.bot.audit import recorded_events
    from handraise.bot.audit.history.past import Past
    from handraise.store.redis.connection import StoreError

    try:
        commands.store.ping()  # before the keyring, which would make a key
        events = recorded_events(commands.store, commands.setup.keyring)
        return Past(each for each in events if each.at <= moment)
    except StoreError:
        return None


def _replay(config: Path, draft: Path, days: int, as_json: bool) -> None:
    from handraise.bot.config.reader import load_config
    from handraise.bot.reports.replay import replay
    from handraise.cli.admin.replay_report import print_replay

    if errors := (loaded := load_config(draft)).include_errors:
        fail("\n".join(errors))
    print_replay(replay(open_commands(config).store, loaded, time.time(), days), as_json)


_MOST_PASSED = 5
_MEANINGS = {
    "ask": "people are asked",
    "confidence": "it goes ahead if the agent is sure enough; otherwise people are asked",
    "notify": "it goes ahead, and the first step is told",
    "allow": "it goes ahead",
    "deny": "it is refused",
    "abstain": "a hook's call is left to its client's own permissions; people are asked about any other",
}


def _some(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _print(result: "Explanation") -> None:
    """On one screen, however many rules and people there are. --json has them all."""
    out = console()
    shown = (
        result.passed
        if len(result.passed) <= _MOST_PASSED
        else [each for each in result.passed if each.is_near]
    )
    shown = shown[-_MOST_PASSED:]
    if hidden := len(result.passed) - len(shown):
        out.print(f"Skipped {hidden} earlier rules (--json lists them)", style="dim")
    for each in shown:
        out.print(
            f"Skipped the rule {each.rule}: {shorten(each.when, 70, placeholder=' …')} is false", style="dim"
        )
    why = f"{shorten(result.when, 200, placeholder=' …')} is true" if result.when else "it has no condition"
    out.print(f"Rule {result.rule}{f' in {result.file}' if result.file else ''}: {why}", style="bold")
    out.print(f"Autonomy {result.autonomy}: {_MEANINGS[result.autonomy]}")
    for position, stage in enumerate(result.stages, 1):
        if stage.name:
            out.print(f"Stage {position}, {stage.name}. Approvals needed: {_quorum(stage.approvals)}.")
        for number, step in enumerate(stage.steps, 1):
            people = _some(step.people) or "nobody, so it is passed over"
            when = f"after {duration(step.after)}" if step.after else "at once"
            via = ", ".join([*step.via, "the web inbox"])
            out.print(f"  Step {number}, {when}: {_some(step.to)} = {people}; by {via}")
    if result.autonomy in ("ask", "confidence"):
        quorum = "" if result.stages[0].name else f"Approvals needed: {_quorum(result.approvals)}. "
        out.print(f"{quorum}Times out after {duration(result.timeout)}. As of {result.at}.")
    if result.from_record:
        out.print(f"By the rules and people that the record has for {result.at}.", style="dim")
    for note in result.notes:
        out.print(note, style="yellow")


def _quorum(needed: int | dict[str, int]) -> str:
    return (
        str(needed)
        if isinstance(needed, int)
        else ", ".join(f"{n} from {role}" for role, n in needed.items())
    )
