"""handraise learned"""

from datetime import datetime
from pathlib import Path

import click

from handraise.cli.common import config_option, console, json_option, open_commands, print_json
from handraise.privacy.invisible import one_line


@click.group()
def learned() -> None:
    """List and revoke learned rules."""


@learned.command("list")
@config_option
@json_option
def list_rules(config: Path, as_json: bool) -> None:
    """List the rules that are proposed, in force, or lately ended."""
    from handraise.bot.commands.access import OPERATOR
    from handraise.bot.learning.rules import list_learned

    commands = open_commands(config)
    rules, out = list_learned(commands.store, commands.setup, OPERATOR, commands.clock()), console()
    if as_json:
        print_json(rules)
        return
    for each in rules:
        until = datetime.fromtimestamp(each.until, commands.setup.config.timezone)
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
@click.argument("rule_id", metavar="ID")
@click.option("--reason", default="", help="Why, for the list and the record.")
@config_option
@json_option
def revoke(rule_id: str, reason: str, config: Path, as_json: bool) -> None:
    """End a learned rule now, so that people are asked again.

    ID is as `handraise learned list` shows it.
    """
    from handraise.bot.commands.access import OPERATOR
    from handraise.bot.learning import rules

    ended = rules.revoke(open_commands(config), OPERATOR, "cli", rule_id.strip().lower(), reason)
    if as_json:
        print_json(ended)
    else:
        console().print(f"{ended.id} is {ended.status}.")
