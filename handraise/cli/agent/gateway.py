"""`handraise gateway`: an MCP server in front of another, whose tool calls need a yes."""

import asyncio
import logging
import os
import re
import shutil
import socket
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from urllib.parse import urlsplit

import click

from handraise import AsyncClient, HandraiseError
from handraise.agent_runtime.gateway import stdio
from handraise.agent_runtime.gateway.gate import Settings
from handraise.agent_runtime.gateway.process import Process
from handraise.agent_runtime.gateway.relay import Connect
from handraise.agent_runtime.protocol.session import Session
from handraise.cli.common import fail
from handraise.util.distribution import how_to_add

USAGE = 2
# A model can act on "does not answer", and not on its client's time-out.
_OUTAGE_SECONDS = 4


@click.command()
@click.argument("name")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--url", help="A server on Streamable HTTP, in place of COMMAND.")
@click.option(
    "--header",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Sent to --url. ${VARIABLE} in it is read from the environment. Repeat it for several.",
)
@click.option("--listen", metavar="HOST:PORT", help="Serve agents on HTTP, at /mcp, instead of on stdio.")
@click.option(
    "--wait",
    type=click.FloatRange(0, 86400, min_open=True),
    default=Settings.wait,
    show_default=True,
    metavar="SECONDS",
    help="How long a call waits for people before it returns 'pending'.",
)
@click.option("--requester", help="The person whom the agent acts for.")
@click.option(
    "--roots/--no-roots",
    default=None,
    help="Pass the client's roots on. They can widen what a server allows, so with --listen this is off.",
)
def gateway(
    name: str,
    command: Sequence[str],
    url: str | None,
    header: Sequence[str],
    listen: str | None,
    wait: float,
    requester: str | None,
    roots: bool | None,
) -> None:
    """Stand in front of an MCP server, and ask about each tool call.

    Rules see a call as the action mcp.NAME.TOOL, with the tool's arguments as args.
    """
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        fail(
            "NAME comes first, and takes letters, digits, - and _: handraise gateway files -- COMMAND", USAGE
        )
    settings = Settings(name, wait, requester, not listen if roots is None else roots)
    if (url or listen) and not find_spec("mcp"):
        fail(f"--url and --listen need the mcp package. {how_to_add('mcp')}", USAGE)
    connect = _upstream(command, url, header)
    logging.basicConfig(format="handraise gateway: %(message)s")
    try:
        if listen:
            _listen(settings, listen, connect)
            return
        session = _session(None)
        _ = session.transport  # so that a missing token is said now, and not at the first call
    except HandraiseError as error:
        fail(str(error), USAGE)
    if cause := asyncio.run(stdio.serve(settings, session, connect)):
        fail(cause)


def _session(token: str | None) -> Session:
    return AsyncClient(token=token, patience=_OUTAGE_SECONDS, quiet=True)._session


def _upstream(command: Sequence[str], url: str | None, headers: Sequence[str]) -> Connect:
    if bool(command) == bool(url):
        fail("Name one server: with -- COMMAND..., or with --url URL.", USAGE)
    if url is None:
        if headers:
            fail("--header goes with --url. A command takes its credentials from the environment.", USAGE)
        if shutil.which(command[0]) is None:
            fail(f"{command[0]!r} is not a program here. Put the server's command after --, unquoted.", USAGE)
        return partial(Process, command)
    from handraise.agent_runtime.gateway.remote import Remote

    url = _expanded(url).strip()
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        fail("--url must look like https://HOST/mcp.", USAGE)
    pairs = [re.fullmatch(r"([\w-]+): *([ -~]+)", _expanded(each).strip(), re.ASCII) for each in headers]
    if not all(pairs):
        fail("--header takes 'NAME: VALUE' in ASCII, such as 'Authorization: Bearer ${API_TOKEN}'.", USAGE)
    return partial(Remote, url, {pair[1]: pair[2] for pair in pairs if pair})


def _expanded(text: str) -> str:
    """Done here and not by a shell, so that a credential is in no list of processes."""

    def value(found: re.Match[str]) -> str:
        return os.environ.get(found[1], "").strip() or fail(f"Set {found[1]} in the environment.", USAGE)

    return re.sub(r"\$\{(\w+)\}", value, text)


def _listen(settings: Settings, address: str, connect: Connect) -> None:
    from handraise.agent_runtime.gateway import listen
    from handraise.agent_runtime.gateway.callers import Callers

    if not _session(None).address.startswith("http"):
        fail("--listen checks each agent's token over HTTP, so HANDRAISE_URL must be an http(s) URL.", USAGE)
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        fail("--listen takes HOST:PORT, such as 127.0.0.1:8430.", USAGE)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        fail(f"Cannot listen on {address}: {error.strerror}. Choose another address.")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    click.echo(f"Listening on http://{host}:{listener.getsockname()[1]}/mcp", err=True)
    asyncio.run(listen.serve(Callers(settings, _session, connect), listener))
