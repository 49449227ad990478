"""handraise learned"""

from datetime import datetime
from typing import Annotated

import typer

from handraise.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, console, open_desk, print_json
from handraise.privacy.masking import one_line

learned = typer.Typer(help="List and revoke learned rules.", no_args_is_help=True, rich_markup_mode=None)


@learned.command("list")
def list_rules(config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """List the rules that are proposed, in force, or lately ended."""
    from handraise.bot.commands.access import OPERATOR
    from handraise.bot.learning.rules import list_learned

    desk = open_desk(config)
    rules, out = list_learned(desk.store, desk.setup, OPERATOR, desk.clock()), console()
    if as_json:
        print_json(rules)
        return
    for each in rules:
        until = datetime.fromtimestamp(each.until, desk.setup.config.timezone)
        notes = [
            f"until {until:%Y-%m-%d %H:%M %Z}" if each.status == "active" else "",
            f"({', '.join(each.by)})" if each.by else "",
        ]
        out.print(" ".join(filter(None, [each.id, each.status, *notes])), style="bold")
        out.print(f"  {each.summary}")
        out.print(f"  {each.agent}, {each.action}; at most {each.cap} per {each.cap_per}")
        out.print(f"  from {each.evidence} answers under the rule {each.rule}; proposal {each.proposal}")
        if each.reason:
            out.print(f"  revoked because: {one_line(each.reason)}")
    if not rules:
        out.print("No rule has been proposed or learned.")


@learned.command()
def revoke(
    rule_id: Annotated[str, typer.Argument(metavar="ID", help="As `handraise learned list` shows it.")],
    reason: Annotated[str, typer.Option(help="Why, for the list and the record.")] = "",
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """End a learned rule now, so that people are asked again."""
    from handraise.bot.commands.access import OPERATOR
    from handraise.bot.learning import rules

    ended = rules.revoke(open_desk(config), OPERATOR, "cli", rule_id.strip().lower(), reason)
    if as_json:
        print_json(ended)
    else:
        console().print(f"{ended.id} is {ended.status}.")
