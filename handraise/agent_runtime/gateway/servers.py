"""The servers behind a gateway, from entries as MCP clients write them."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from handraise.agent_runtime.gateway.credentials import OAuth
from handraise.agent_runtime.gateway.gate import Settings
from handraise.agent_runtime.gateway.previews.presets import previewers_of
from handraise.agent_runtime.gateway.process import Process
from handraise.agent_runtime.gateway.relay import Connect
from handraise.util.spelling import nearest

MOST_SERVERS = 100
LISTS = ("mcpServers", "servers", "mcp_servers")  # the second is VS Code's, and the third Codex's
URL_KEYS = ("url", "httpUrl", "serverUrl")
OWN_KEYS = ("preview", "receipt", "wait", "roots")
VARIABLE = re.compile(r"\$\{((?:\w+:)?\w[\w-]*)(?::-([^}]*))?\}")

Scalar = str | int | float | bool


class Entry(Struct, frozen=True):
    """Other keys are a client's own business."""

    command: str = ""
    args: list[Scalar] = []
    env: dict[str, Scalar | None] = {}
    cwd: str | None = None
    type: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuth = OAuth()
    preview: Any = None
    receipt: Literal["header", "meta"] | bool = False
    wait: float | None = None
    roots: bool | None = None


@dataclass(frozen=True)
class Server:
    settings: Settings
    connect: Connect


def name_of(key: str) -> str:
    """As rules and URLs spell it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", key.strip())[:64] or "_"


def is_off(entry: Any) -> bool:
    return isinstance(entry, dict) and (entry.get("disabled") is True or entry.get("enabled") is False)


def entries_in(document: Any) -> dict[str, Any]:
    """By name, without those that are switched off. Raises ValueError."""
    listed = (
        next((document[key] for key in LISTS if key in document), None)
        if isinstance(document, dict)
        else None
    )
    if not isinstance(listed, dict) or not 0 < len(listed) <= MOST_SERVERS:
        raise ValueError(
            f'it must hold {{"mcpServers": {{"NAME": {{…}}}}}}, with 1 to {MOST_SERVERS} servers'
        )
    entries: dict[str, Any] = {}
    for key, entry in listed.items():
        if not is_off(entry) and entries.setdefault(name_of(key), entry) is not entry:
            raise ValueError(f"two servers would be called {name_of(key)} in rules. Rename {key!r}")
    return entries


def variable_for(placeholder: str) -> str:
    """Cursor and VS Code write ${env:NAME}, and VS Code ${input:NAME}."""
    return re.sub(r"\W", "_", placeholder.removeprefix("env:"))


def variables_in(entry: Any) -> set[str]:
    """Those of the environment that it takes."""
    with suppress(ValueError):
        return {variable_for(each[1]) for each in VARIABLE.finditer(str(common_form(entry)))}
    return set()


def expanded(value: Any) -> Any:
    """Done here and not by a shell, so that a credential is in no list of processes. Raises ValueError."""

    def given(found: re.Match[str]) -> str:
        name = variable_for(found[1])
        if not (text := os.environ.get(name, "").strip()) and found[2] is None:
            raise ValueError(f"Set {name} in the environment")
        return text or found[2]

    if isinstance(value, dict):
        return {name: expanded(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(expanded, value))
    return VARIABLE.sub(given, value) if isinstance(value, str) else value


def common_form(entry: Any) -> dict[str, Any]:
    """Each client has a few spellings of its own."""
    if not isinstance(entry, dict):
        raise ValueError("its entry must be an object, with a command or a url")
    for key in entry.keys() - {*Entry.__struct_fields__}:
        if key.lower().removesuffix("s") in ("preview", "receipt"):  # a slip would pass for a client's key
            raise ValueError(f"it has the key {key!r}; {nearest(key.lower(), OWN_KEYS)}")
    common = {key: entry[key] for key in Entry.__struct_fields__ if entry.get(key) is not None}
    common["url"] = next((entry[key] for key in URL_KEYS if entry.get(key)), "")
    try:
        headers = {name: f"${{{each}}}" for name, each in entry.get("env_http_headers", {}).items()}
        if token := entry.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{token}}}"
        common["headers"] = entry.get("http_headers", {}) | headers | common.get("headers", {})
        # OAuth's own names have underscores, and the clients' do not.
        common["oauth"] = {
            re.sub(r"_(\w)", lambda found: found[1].upper(), re.sub("^scope$", "scopes", key)): each
            for key, each in (entry.get("oauth") or {}).items()
        }
    except (AttributeError, TypeError):
        raise ValueError("its headers and oauth must be objects") from None
    return common


def read_entry(entry: Any) -> Entry:
    """Raises ValueError."""
    return msgspec.convert(expanded(common_form(entry)), Entry)


def server_of(settings: Settings, entry: Entry, withheld: Iterable[str] = ()) -> Server:
    """`withheld` are the variables that are other servers' alone. Raises ValueError."""
    if bool(entry.command) == bool(entry.url):
        raise ValueError("Name one server: a command, or a url")
    if entry.receipt == "header" and entry.command:
        raise ValueError('A command gets no headers, so set receipt to "meta"')
    if entry.wait is not None and not 0 < entry.wait <= 86400:
        raise ValueError("wait takes seconds, up to 86400")
    usual: Literal["header", "meta"] = "header" if entry.url else "meta"
    settings = replace(
        settings,
        previewers=previewers_of(entry.preview),
        receipt=usual if entry.receipt is True else entry.receipt or None,
        wait=entry.wait or settings.wait,
        roots=settings.roots if entry.roots is None else entry.roots,
    )
    return Server(settings, _process(entry, {*withheld}) if entry.command else _remote(settings.name, entry))


def _text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _process(entry: Entry, withheld: set[str]) -> Connect:
    # With the agent's token, the server could ask and claim in the agent's name.
    inherited = {
        name: each
        for name, each in os.environ.items()
        if not name.startswith("HANDRAISE_") and name not in withheld
    }
    environment = inherited | {name: _text(each) for name, each in entry.env.items() if each is not None}
    program, cwd = os.path.expanduser(entry.command), entry.cwd and os.path.expanduser(entry.cwd)
    if cwd and not os.path.isdir(cwd):
        raise ValueError(f"cwd {cwd!r} is not a folder here")
    place = os.path.join(cwd or "", program) if os.path.dirname(program) else program
    if shutil.which(place, path=environment.get("PATH")) is None:
        raise ValueError(
            f"{program!r} is not a program here. Give it and each of its arguments apart, unquoted"
        )
    return partial(Process, [program, *map(_text, entry.args)], environment, cwd)


def checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url := url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    raise ValueError("The url must look like https://HOST/mcp")


def _remote(name: str, entry: Entry) -> Connect:
    from handraise.agent_runtime.gateway.oauth import Tokens
    from handraise.agent_runtime.gateway.remote import Remote
    from handraise.agent_runtime.gateway.sse import OldRemote

    url, oauth = checked_url(entry.url), entry.oauth
    headers: Mapping[str, str] = {key.strip(): each.strip() for key, each in entry.headers.items()}
    if not all(re.fullmatch(r"[\w-]+:[ -~]+", f"{key}:{each}", re.ASCII) for key, each in headers.items()):
        raise ValueError(
            "A header takes 'NAME: VALUE' in ASCII, such as 'Authorization: Bearer ${API_TOKEN}'"
        )
    if oauth.is_machine and not (oauth.client_id and oauth.client_secret and oauth.issuer):
        raise ValueError(
            "client_credentials needs clientId, clientSecret, and the issuer who alone may see them"
        )
    has_own = "authorization" in map(str.lower, headers)
    is_old = entry.type.lower() == "sse" or (
        not entry.type and urlsplit(url).path.rstrip("/").endswith("/sse")
    )
    return partial(
        OldRemote if is_old else Remote, name, url, headers, None if has_own else Tokens(name, url, oauth)
    )
