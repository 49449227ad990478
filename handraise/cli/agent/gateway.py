"""`handraise gateway`: an MCP server in front of others, whose tool calls need a yes."""

import asyncio
import logging
import re
import socket
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import click

from handraise import AsyncClient, HandraiseError
from handraise.agent_runtime.gateway import servers, stdio
from handraise.agent_runtime.gateway.gate import Settings
from handraise.agent_runtime.gateway.messages import Fault
from handraise.agent_runtime.gateway.previews.presets import PRESETS
from handraise.agent_runtime.gateway.servers import Entry, Server
from handraise.agent_runtime.protocol.session import DEFAULT_URL, Session
from handraise.cli.agent import mcp_settings
from handraise.cli.common import fail
from handraise.util.distribution import how_to_add
from handraise.util.problem import Problem
from handraise.util.spelling import nearest

USAGE = 2
# A model can act on "does not answer", and not on its client's time-out.
_OUTAGE_SECONDS = 4
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _Gateway(click.Command):
    """Not a group, since a server may have any name, even that of one of the other commands."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        if args and args[0] in _OTHERS and "--" not in args:
            # Or an option of the other command, such as --no-browser, would hide the NAME before it.
            lenient: dict[str, Any] = {"resilient_parsing": True, "ignore_unknown_options": True}
            given = super().make_context(info_name, list(args), parent, **lenient).params
            if given["command"] or not (given["url"] or given["config"]):
                return _OTHERS[args[0]].make_context(f"{info_name} {args[0]}", args[1:], parent, **extra)
        return super().make_context(info_name, args, parent, **extra)


@click.command(cls=_Gateway)
@click.argument("name", required=False)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--url", help="A server on Streamable HTTP, in place of COMMAND.")
@click.option(
    "--header",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Sent to --url. ${VARIABLE} in it is read from the environment. Repeat it for several.",
)
@click.option(
    "--config", type=_FILE, help="A client's mcpServers file. Serves its entry NAME, or with --listen all."
)
@click.option("--listen", metavar="HOST:PORT", help="Serve agents on HTTP, instead of on stdio.")
@click.option(
    "--preview", type=click.Choice(list(PRESETS)), help="Show on cards what this kind of server would do."
)
@click.option(
    "--receipt", type=click.Choice(["header", "meta"]), help="Give the server each approval's receipt."
)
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
@click.option("--connection", type=_FILE, help="Handraise's url and the agent's token, as `wrap` saves them.")
def gateway(
    name: str | None,
    command: Sequence[str],
    url: str | None,
    header: Sequence[str],
    config: Path | None,
    listen: str | None,
    preview: str | None,
    receipt: Literal["header", "meta"] | None,
    wait: float,
    requester: str | None,
    roots: bool | None,
    connection: Path | None,
) -> None:
    """Stand in front of MCP servers, and ask about each tool call.

    Rules see a call as the action mcp.NAME.TOOL, with the tool's arguments as args.

    \b
    handraise gateway login NAME       signs in to a hosted server
    handraise gateway wrap CLIENT      puts a client's servers behind the gateway
    handraise gateway unwrap CLIENT    takes them out again
    """
    if config and (command or url or header or preview or receipt):
        fail(
            "With --config, each server's command, url, headers, preview and receipt go in its entry.", USAGE
        )
    if config and not (name or listen):
        fail("Name the entry to serve on stdio, or serve them all with --listen HOST:PORT.", USAGE)
    if not config and not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name or ""):
        fail(
            "NAME comes first, and takes letters, digits, - and _: handraise gateway files -- COMMAND", USAGE
        )
    if (url or listen or config) and not find_spec("mcp"):
        fail(f"--url, --config and --listen need the mcp package. {how_to_add('mcp')}", USAGE)
    logging.basicConfig(format="handraise gateway: %(message)s")
    settings = Settings(name or "", wait, requester, not listen if roots is None else roots)
    try:
        saved = mcp_settings.read(connection) if connection else {}
        if config:
            paths = _configured(config, settings)
        else:
            entry = _entry(command, url, header, preview, receipt)
            paths = dict.fromkeys(["/mcp", f"/{name}/mcp"], servers.server_of(settings, entry))
        if listen:
            _listen(paths, listen, saved.get("url"))
            return
        session = _session(saved.get("url"), saved.get("token"))
        _ = session.transport  # so that a missing token is said now, and not at the first call
    except (HandraiseError, Problem, ValueError) as error:
        fail(f"{str(error).removesuffix('.')}.", USAGE)
    server = paths["/mcp"]
    assert isinstance(server, Server)
    if cause := asyncio.run(stdio.serve(server.settings, session, server.connect)):
        fail(cause)


def _session(url: str | None, token: str | None) -> Session:
    return AsyncClient(url, token, patience=_OUTAGE_SECONDS, quiet=True)._session


def _entry(
    command: Sequence[str],
    url: str | None,
    headers: Sequence[str],
    preview: str | None,
    receipt: Literal["header", "meta"] | None,
) -> Entry:
    if bool(command) == bool(url):
        fail("Name one server: with -- COMMAND..., or with --url URL.", USAGE)
    if command and headers:
        fail("--header goes with --url. A command takes its credentials from the environment.", USAGE)
    program, *arguments = command or [""]
    return Entry(
        program,
        list(arguments),
        url=servers.expanded(url or ""),
        headers=dict(servers.expanded(each).partition(":")[::2] for each in headers),
        preview=preview,
        receipt=receipt or False,
    )


def _configured(config: Path, settings: Settings) -> dict[str, Server | str]:
    """By path. A wrong entry takes no other down, so its cause stands in its place."""
    entries = mcp_settings.entries_in(config)
    if (only := settings.name and servers.name_of(settings.name)) and only not in entries:
        fail(f"{config} has no server {only!r}; {nearest(only, list(entries))}", USAGE)
    taken = {name: servers.variables_in(entry) for name, entry in entries.items()}
    paths: dict[str, Server | str] = {}
    for name in [only] if only else entries:
        try:
            entry = servers.read_entry(entries[name])
            if mcp_settings.is_wrapped(entries[name]):
                raise ValueError(
                    "It is a gateway already. Unwrap it, or each call would be asked about twice"
                )
            withheld = set().union(*taken.values()) - taken[name]
            paths[f"/{name}/mcp"] = servers.server_of(replace(settings, name=name), entry, withheld)
        except ValueError as error:
            click.echo(
                f"{config}: {name} cannot be served. {str(error)[:1].upper()}{str(error)[1:]}.", err=True
            )
            paths[f"/{name}/mcp"] = f"The gateway's entry for {name} is wrong. Its log says how."
    if all(isinstance(each, str) for each in paths.values()):
        raise SystemExit(USAGE)
    return paths | ({"/mcp": paths[f"/{only}/mcp"]} if only else {})


def _listen(paths: dict[str, Server | str], address: str, url: str | None) -> None:
    from handraise.agent_runtime.gateway import listen
    from handraise.agent_runtime.gateway.callers import Callers

    if not _session(url, None).address.startswith("http"):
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
    for path in ["/mcp"] if "/mcp" in paths else paths:
        if isinstance(paths[path], Server):
            click.echo(f"Listening on http://{host}:{listener.getsockname()[1]}{path}", err=True)
    asyncio.run(listen.serve(Callers(partial(_session, url)), paths, listener))


@click.command()
@click.argument("name")
@click.option(
    "--config", type=_FILE, help="The file with its entry. Else ./servers.json, or what `wrap` saved."
)
@click.option("--url", help="The server, as given to `handraise gateway NAME --url`.")
@click.option("--browser/--no-browser", default=True, help="Whether to open the link, besides printing it.")
def login(name: str, config: Path | None, url: str | None, browser: bool) -> None:
    """Sign in to a hosted server with OAuth. The gateway renews the token from then on."""
    from handraise.agent_runtime.gateway.oauth import Tokens

    def show(link: str) -> None:
        click.echo(f"Open this link, and sign in:\n{link}")
        if browser:  # in a thread, since a browser in the terminal blocks
            asyncio.get_running_loop().run_in_executor(None, webbrowser.open, link)

    name = servers.name_of(name)
    try:
        entry = servers.read_entry({"url": url} if url else _hosted(name, config))
        if not entry.url:
            fail(f"{name} is a command, which takes its credentials from its env.", USAGE)
        tokens = Tokens(name, servers.checked_url(entry.url), entry.oauth)
        asyncio.run(tokens.sign_in(show))
    except ValueError as error:
        fail(f"{error}.", USAGE)
    except Fault as fault:
        fail(str(fault))
    kept = "Its client credentials work." if entry.oauth.is_machine else f"The tokens are in {tokens.path}."
    click.echo(f"Signed in to {name}. {kept}")


def _hosted(name: str, config: Path | None) -> Any:
    found = []
    for path in [config] if config else [Path("servers.json"), *mcp_settings.wrapped_configs()]:
        with suppress(FileNotFoundError, KeyError):
            found.append(mcp_settings.entries_in(path)[name])
    if not found:
        fail(f"No server is called {name}. Give its file with --config, or its address with --url.", USAGE)
    if len({servers.common_form(each)["url"] for each in found}) > 1:
        fail(f"Several servers are called {name}. Say which, with --config or --url.", USAGE)
    return found[0]


def _settings_of(client: str) -> Path:
    path = mcp_settings.CLIENTS.get(client.lower(), lambda: Path(client))()
    if not path.is_file():
        fail(
            f"There is no file {path}. Give a settings file, or one of: {', '.join(mcp_settings.CLIENTS)}.",
            USAGE,
        )
    return path


@click.command()
@click.argument("client")
@click.option("--url", envvar="HANDRAISE_URL", default=DEFAULT_URL, help="Handraise. Or set HANDRAISE_URL.")
@click.option("--token", envvar="HANDRAISE_TOKEN", help="The agent's token. Or set HANDRAISE_TOKEN.")
def wrap(client: str, url: str, token: str | None) -> None:
    """Put each server in a client's settings behind the gateway.

    CLIENT is claude, claude-desktop, codex, cursor, gemini or vscode, or a settings file such as .mcp.json.
    """
    path = _settings_of(client)
    try:
        _ = _session(url, token).transport
    except HandraiseError as error:
        fail(str(error), USAGE)
    outcomes = mcp_settings.wrap(path, {"url": url, "token": token})
    for key, obstacle in outcomes:
        done = f"{key}: rules see its calls as mcp.{servers.name_of(key)}.TOOL"
        click.echo(f"{key} is NOT behind the gateway: {obstacle}." if obstacle else done, err=bool(obstacle))
    click.echo(
        "Restart the client. Where a hosted server needs a sign-in, run: handraise gateway login NAME"
        if outcomes
        else f"Every server in {path} is behind the gateway already."
    )
    if any(obstacle for _, obstacle in outcomes):
        raise SystemExit(1)


@click.command()
@click.argument("client")
def unwrap(client: str) -> None:
    """Take the servers that `wrap` put behind the gateway out again."""
    names = mcp_settings.unwrap(path := _settings_of(client))
    click.echo(f"Unwrapped {', '.join(names)}. Restart the client." if names else f"{path} has none wrapped.")


_OTHERS = {"login": login, "wrap": wrap, "unwrap": unwrap}
