"""handraise doctor"""

import sys
from pathlib import Path

import click
from rich.text import Text

from handraise.cli.common import config_option, console, json_option, print_json
from handraise.connectors.base import Finding
from handraise.privacy.invisible import visible


def print_finding(finding: Finding) -> None:
    mark = Text("ok    ", "green") if finding.ok else Text("FAIL  ", "bold red")
    console().print(mark + Text(visible(" - ".join(filter(None, (finding.subject, finding.detail))))))


@click.command()
@config_option
@click.option("--send", is_flag=True, help="Post a real card on each connector.")
@click.option(
    "--wait",
    type=click.FloatRange(min=1, max=3600),
    default=120,
    show_default=True,
    help="Seconds to wait for the clicks.",
)
@json_option
def doctor(config: Path, send: bool, wait: float, as_json: bool) -> None:
    """Check Redis, credentials, groups, people, links and schedules, and say how to mend each fault."""
    from handraise.bot.commands.handler import Commands
    from handraise.bot.serve.doctor import examine, send_test_cards

    commands = Commands.open(config)
    findings: list[Finding] = []

    def note(finding: Finding) -> None:
        findings.append(finding)
        if not as_json:
            print_finding(finding)

    for finding in examine(commands):
        note(finding)
    if send and not commands.setup.connectors:
        note(Finding(False, "--send", "There is nowhere to send a card. Add one of the `connectors` first."))
    elif send:
        console(stderr=True).print(f"Sending test cards. Approve each within {wait:g} s.")
        for finding in send_test_cards(commands, wait):
            note(finding)
    if as_json:
        print_json(findings)
    sys.exit(not all(each.ok for each in findings))
