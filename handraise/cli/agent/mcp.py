"""`handraise mcp`"""

import re
import secrets
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

import click

from handraise.cli.common import fail
from handraise.util.distribution import how_to_add
from handraise.util.i18n import Locale


@click.command()
@click.option("--desktop", is_flag=True, help="Also offer the screen, mouse and keyboard.")
@click.option(
    "--allow",
    multiple=True,
    metavar="APP",
    help="An application that may be seen and used. Repeat it, or give '*'.",
)
@click.option("--monitor", type=int, default=0, help="From 1; 0 is all of them in one picture.")
@click.option(
    "--redact/--no-redact",
    default=None,
    help="Insist on, or skip, redaction. By default it runs if OCR is installed.",
)
@click.option("--pattern", multiple=True, metavar="REGEX", help="More text to redact. Repeat it for several.")
@click.option("--keep", multiple=True, metavar="KIND", help="A kind not to redact. Repeat it for several.")
@click.option(
    "--memory", type=click.Path(path_type=Path), help="A folder that remembers identified elements."
)
@click.option("--records", type=click.Path(path_type=Path), help="A folder for each session's HTML record.")
@click.option("--requester", help="The person whom the agent acts for.")
@click.option(
    "--locale",
    type=click.Choice(get_args(Locale)),
    default="en",
    show_default=True,
    help="The language of the server's own questions.",
)
def mcp(
    desktop: bool,
    allow: tuple[str, ...],
    monitor: int,
    redact: bool | None,
    pattern: tuple[str, ...],
    keep: tuple[str, ...],
    memory: Path | None,
    records: Path | None,
    requester: str | None,
    locale: Locale,
) -> None:
    """Serve MCP over stdio, as the agent that HANDRAISE_URL and HANDRAISE_TOKEN name."""
    from handraise import Client, HandraiseError

    if not desktop and (allow or monitor or memory or records):
        fail("--allow, --monitor, --memory and --records go with --desktop. Add it, or leave them out.", 2)
    for each in pattern or []:
        try:
            re.compile(each)
        except re.error as error:
            fail(f"--pattern {each!r} is not a regular expression: {error}.", 2)
    try:
        from handraise.agent_runtime.mcp.server import serve

        if desktop:
            from handraise.desktop import Desktop, ElementMemory, Guard
    except ModuleNotFoundError as error:
        extras = "mcp,desktop" if desktop else "mcp"
        fail(f"{error.name} is not installed. {how_to_add(extras)}")

    task = f"mcp-{secrets.token_hex(4)}"
    try:
        with ExitStack() as stack:
            screen = stack.enter_context(Desktop(allow or [], monitor=monitor)) if desktop else None
            if screen and not allow:
                names = ", ".join(screen.applications()) or "none"
                fail(f"Say which applications may be acted on: --allow APP. Open now: {names}.", 2)
            client = stack.enter_context(
                Client(redact=redact, redact_patterns=pattern or [], redact_keep=keep or [], quiet=True)
            )
            if screen is None:
                stack.enter_context(client.task(task, requester=requester))
                serve(client, None)
            else:
                guard = Guard(screen, client, memory=ElementMemory(memory) if memory else None, locale=locale)
                stack.enter_context(
                    guard.task(task, requester=requester, record=records and records / f"{task}.html")
                )
                serve(client, guard)
    except HandraiseError as error:
        fail(str(error))
