"""`handraise plan`: many questions from a file, which people see as one."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click
from msgspec.structs import replace

from handraise import Decision, Refused, Request, Unavailable
from handraise.cli.agent.ask import BAD_REQUEST, NO, SILENCE, UNAVAILABLE, agent_client, as_printed
from handraise.cli.agent.plan_file import read_plan_file
from handraise.cli.common import config_option, fail, json_option, print_json
from handraise.model.plan import Proposal, about_item
from handraise.model.request import Risk
from handraise.privacy.invisible import one_line, visible
from handraise.util import exact_json, limits
from handraise.util.problem import Problem

_OF_THE_PLAN = ("title", "task", "key", "reasoning", "exclusive", "revises")


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--title", help="What the plan is for. The default is the file's name.")
@click.option("--action", help="For the items that name none.")
@click.option("--editable", multiple=True, metavar="NAME", help="An argument that may be changed.")
@click.option("--text", multiple=True, metavar="COLUMN", help="A column of ids, which are no numbers.")
@click.option("--reasoning", help="Why.")
@click.option("--risk", type=click.Choice(get_args(Risk)), help="For the items that name none.")
@click.option("--requester", help="The person this is for, who cannot approve it.")
@click.option("--task", envvar="HANDRAISE_TASK", help="Later requests in this task join the items.")
@click.option("--exclusive", is_flag=True, help="Reject any other request in that task.")
@click.option("--key", help="The same key rejoins the plan and its answers.")
@click.option("--revises", metavar="PLAN", help="An earlier plan, whose unchanged items keep their answers.")
@click.option("--timeout", type=float, help="Seconds until an item expires. The default is its rule's.")
@click.option("--agent", help="Ask as this agent of the config.")
@config_option
@json_option
def plan(
    file: BinaryIO, text: Sequence[str], agent: str | None, config: Path, as_json: bool, **options: Any
) -> None:
    """Propose the items of a CSV or JSON file as one plan, and wait. Exits 0 only if all are approved.

    A CSV has a row for each item. Its columns action, title, risk, reasoning, key and requester are those
    fields, and any other is an argument. 1: not all were approved. 2 to 4: as for `ask`.
    """
    try:
        proposal = _proposal(
            read_plan_file(file.read(limits.PLAN_BYTES + 1), text), Path(file.name).stem, options
        )
        if any(each.editable for each in proposal.items) and not as_json:
            fail("Editable items need --json: the script must read the edited arguments.", BAD_REQUEST)
        with agent_client(config, agent) as client:
            fields = {name: getattr(proposal, name) for name in _OF_THE_PLAN}
            asked = client.plan(items=proposal.items, **fields)
            click.echo(visible(f"Plan {asked.id}, in the task {asked.task}: {asked.url}"), err=True)
            try:
                decisions = asked.wait()
            except KeyboardInterrupt:
                if proposal.key is None:  # Nothing could rejoin it.
                    asked.cancel("The agent stopped waiting.")
                raise
    except Unavailable as error:
        fail(visible(str(error)), UNAVAILABLE)
    except (Problem, Refused) as error:
        fail(visible(f"{file.name}: {error}"), BAD_REQUEST)
    if as_json:
        print_json(
            {"id": asked.id, "url": asked.url, "task": asked.task, "items": list(map(as_printed, decisions))}
        )
    else:
        _print(proposal.items, decisions)
    noes = [each for each in decisions if not each or (each.edited and not as_json)]
    sys.exit(0 if not noes else SILENCE if all(each.via == "timeout" for each in noes) else NO)


def _proposal(found: dict[str, Any], name: str, options: dict[str, Any]) -> Proposal:
    shared = {each: options[each] for each in ("action", "risk", "requester", "timeout") if options[each]}
    exact_json.check_plain(options["timeout"], "--timeout")
    items = []
    for index, item in enumerate(found["items"]):
        fields = {"on_timeout": "expire"} | shared | item
        if "action" not in fields:
            fail(f"Item {index + 1} has no action. Add that column, or pass --action.", BAD_REQUEST)
        with about_item(index):
            request = exact_json.parse(exact_json.encode({"title": fields["action"]} | fields), Request)
        editable = request.editable or [each for each in options["editable"] if each in request.args]
        items.append(replace(request, editable=editable))
    if vain := set(options["editable"]).difference(*(each.args for each in items)):
        fail(f"--editable names {min(vain)!r}, which no item has.", BAD_REQUEST)
    given = {each: options[each] for each in _OF_THE_PLAN if options[each]}
    return exact_json.parse(exact_json.encode({"title": name} | found | given | {"items": items}), Proposal)


def _print(items: Sequence[Request], decisions: Sequence[Decision]) -> None:
    for number, (item, decision) in enumerate(zip(items, decisions, strict=True), 1):
        status = "edited" if decision and decision.edited else decision.status
        said = f"\t{one_line(decision.feedback)}" if decision.feedback else ""
        click.echo(f"{number}\t{status}\t{one_line(item.title)}{said}")
