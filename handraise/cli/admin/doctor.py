"""handraise doctor"""

from typing import Annotated

import typer
from rich.text import Text

from handraise.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, console, print_json


def doctor(
    config: ConfigOption = DEFAULT_CONFIG,
    send: Annotated[bool, typer.Option("--send", help="Post a real card on each connector.")] = False,
    wait: Annotated[float, typer.Option(min=1, max=3600, help="Seconds to wait for the clicks.")] = 120,
    as_json: JsonOption = False,
) -> None:
    """Check Redis, credentials, groups, people, links and schedules, and say how to mend each fault."""
    from handraise.bot.commands.handler import Desk
    from handraise.bot.serve.doctor import examine, send_test_cards
    from handraise.connectors.base import Finding
    from handraise.privacy.masking import visible

    desk = Desk.open(config)
    findings: list[Finding] = []

    def note(finding: Finding) -> None:
        findings.append(finding)
        if not as_json:
            mark = Text("ok    ", "green") if finding.ok else Text("FAIL  ", "bold red")
            console().print(mark + Text(visible(" - ".join(filter(None, (finding.subject, finding.detail))))))

    for finding in examine(desk):
        note(finding)
    if send and not desk.setup.connectors:
        note(Finding(False, "--send", "There is nowhere to send a card. Add one of the `connectors` first."))
    elif send:
        console(stderr=True).print(f"Sending test cards. Approve each within {wait:g} s.")
        for finding in send_test_cards(desk, wait):
            note(finding)
    if as_json:
        print_json(findings)
    raise typer.Exit(not all(each.ok for each in findings))
