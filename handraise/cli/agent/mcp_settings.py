"""An MCP client's settings file: reading it, putting its servers behind the gateway, and taking them out."""

import json
import os
import re
import sys
from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import Any

from handraise.agent_runtime.gateway import servers
from handraise.agent_runtime.gateway.credentials import private_folder
from handraise.agent_runtime.gateway.previews.presets import USUAL
from handraise.agent_runtime.hooks import jsonc
from handraise.util import exact_json
from handraise.util.files import text_of, write_whole
from handraise.util.problem import invalid

_MOST_BYTES = 32 * 1024 * 1024  # Claude Code keeps its history in the same file
# -P, or a module in the project's folder could stand in for one of the gateway's.
_GATEWAY = ["-P", "-m", "handraise", "gateway"]
_OF_A_URL = (
    *servers.URL_KEYS, *servers.OWN_KEYS, "type", "headers", "oauth", "http_headers", "env_http_headers",
    "bearer_token_env_var",
)  # fmt: skip
# The client does these itself, and the gateway could not.
_OUT_OF_REACH = ("headersHelper", "authProviderType")

Table = dict[str, Any]


def _home(variable: str, folder: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / folder)


def _application(name: str) -> Path:
    from platformdirs import user_config_path

    return user_config_path(name, appauthor=False, roaming=True)


CLIENTS: dict[str, Callable[[], Path]] = {
    "claude": lambda: _home("CLAUDE_CONFIG_DIR", "") / ".claude.json",
    "claude-desktop": lambda: _application("Claude") / "claude_desktop_config.json",
    "codex": lambda: _home("CODEX_HOME", ".codex") / "config.toml",
    "cursor": lambda: Path.home() / ".cursor/mcp.json",
    "gemini": lambda: _home("GEMINI_CLI_HOME", "") / ".gemini/settings.json",
    "vscode": lambda: _application("Code") / "User/mcp.json",
}


def read(path: Path) -> Any:
    if path.stat().st_size > _MOST_BYTES:
        raise invalid(f"{path} may have {_MOST_BYTES >> 20} MB. Is it the right file?")
    try:
        if path.suffix.lower() != ".toml":
            return jsonc.loads(_text(path), trailing_commas=True)
        import tomlkit

        return tomlkit.parse(_text(path))
    except (ValueError, RecursionError) as error:
        raise invalid(f"{path} cannot be read ({error}). Mend it, and try again.") from None


def entries_in(path: Path) -> dict[str, Any]:
    try:
        return servers.entries_in(_plain(read(path)))
    except ValueError as error:
        raise invalid(f"{path}: {error}.") from None


def is_wrapped(entry: Any) -> bool:
    return _runs(entry, "gateway")


def _runs(entry: Any, subcommand: str) -> bool:
    words = [str(each) for each in (entry.get("command"), *(entry.get("args") or ()))]
    return any(Path(word).stem == "handraise" and after == subcommand for word, after in pairwise(words))


def wrapped_configs() -> list[Path]:
    """The files in which `wrap` keeps hosted servers."""
    return sorted(private_folder().glob("*/*.servers.json"))


def wrap(path: Path, connection: dict[str, str | None]) -> list[tuple[str, str | None]]:
    """Each server's name, and why it was left as it is, if it was."""
    document, folder = read(path), _folder_for(path)
    before = deepcopy(_plain(document))
    outcomes: list[tuple[str, str | None]] = []
    text = _text(path)
    for project, table in _tables(path, document):
        for key, entry in table.items():
            # Handraise's own server only asks, and behind the gateway it would lose its token.
            if is_wrapped(entry) or _runs(entry, "mcp"):
                continue
            try:
                own = _as_stdio(
                    entry, servers.name_of(key), folder, project, is_toml=path.suffix.lower() == ".toml"
                )
            except ValueError as error:
                outcomes.append((key, str(error)))
                continue
            _become(entry, own)
            outcomes.append((key, None))
    _keep(folder / "connection.json", connection)
    _save(path, before, document)
    if "--connection" not in text:
        _keep(folder / "original.json", {"text": text, "wrapped": exact_json.digest(_text(path))})
    return outcomes


def unwrap(path: Path) -> list[str]:
    document, names, used = read(path), [], []
    before = deepcopy(_plain(document))
    for _, table in _tables(path, document):
        for key, entry in table.items():
            words = list(_plain(entry).get("args") or ())
            if words[: len(_GATEWAY)] != _GATEWAY or "--connection" not in words:
                continue
            original = dict(_plain(entry))
            if "--" in words:
                original["command"], *original["args"] = words[words.index("--") + 1 :]
                original = {name: each for name, each in original.items() if name != "args" or each}
            else:
                used.append(config := Path(words[words.index("--config") + 1]))
                (kept,) = read(config)["mcpServers"].values()
                added = ("command", "args", "env", "env_vars", "type")
                original = {name: each for name, each in original.items() if name not in added} | kept
            _become(entry, original)
            names.append(key)
    copy = _folder_for(path) / "original.json"
    if copy.exists() and read(copy)["wrapped"] == exact_json.digest(_text(path)):  # then, to the letter
        _write(path, read(copy)["text"])
    else:
        _save(path, before, document)
    for each in [*used, copy, copy.with_name("connection.json")]:
        each.unlink(missing_ok=True)
    return names


def _as_stdio(entry: Table, name: str, folder: Path, project: str, *, is_toml: bool) -> Table:
    """A command stays in the entry, so the client goes on filling in its variables and its folder."""
    old = dict(_plain(entry))
    words = [*_GATEWAY, name, "--connection", str(folder / "connection.json")]
    if old.get("command"):
        line = [old["command"], *(old.get("args") or ())]
        preset = next((each for word, each in USUAL.items() if word in " ".join(map(str, line))), None)
        words += ["--preview", preset] if preset else []
        return old | {"command": sys.executable, "args": [*words, "--", *line]}
    common = servers.common_form(old)
    if not common["url"] or common.get("type") == "ws":
        raise ValueError("it has neither a command nor an http url")
    if own := next((key for key in _OUT_OF_REACH if key in old), None):
        raise ValueError(f"only the client can act on its {own}")
    config = folder / f"{name}-{exact_json.digest([project, common['url']])[:8]}.servers.json"
    moved = (*_OF_A_URL, "env", "env_vars")
    _keep(config, {"mcpServers": {name: {key: each for key, each in old.items() if key in moved}}})
    new = {key: each for key, each in old.items() if key not in moved}
    new |= {"type": "stdio"} if "type" in old else {}
    new |= {"command": sys.executable, "args": [*words, "--config", str(config)]}
    # Clients give a server few of their variables unless its entry names them.
    variables = {servers.variable_for(each[1]): each[0] for each in servers.VARIABLE.finditer(str(common))}
    # Or the gateway would look for tokens elsewhere than `login` puts them.
    env = {"XDG_STATE_HOME": state} if (state := os.environ.get("XDG_STATE_HOME")) else {}
    added = {"env_vars": list(variables), "env": env} if is_toml else {"env": variables | env}
    return new | {key: each for key, each in added.items() if each}


def _become(entry: Table, new: Table) -> None:
    """Key by key, which keeps the comments of TOML."""
    for key in entry.keys() - new.keys():
        del entry[key]
    for key, value in new.items():
        if entry.get(key) != value:
            entry[key] = value


def _tables(path: Path, document: Any) -> list[tuple[str, Table]]:
    """Claude Code also keeps one for each project."""
    try:
        holders = {"": document, **document.get("projects", {})}
        tables = [
            (name, each[key]) for name, each in holders.items() for key in servers.LISTS if each.get(key)
        ]
        if tables and all(isinstance(entry, dict) for _, table in tables for entry in table.values()):
            return tables
    except (AttributeError, TypeError):
        pass
    raise invalid(f"{path} has no MCP servers, as clients write them under mcpServers.")


def _plain(value: Any) -> Any:
    return value.unwrap() if hasattr(value, "unwrap") else value


def _text(path: Path) -> str:
    data = path.read_bytes()
    return data.decode("utf-16") if data[:2] in (b"\xff\xfe", b"\xfe\xff") else text_of(data)


def _folder_for(path: Path) -> Path:
    """Outside the project, so that no token lands in a repository."""
    return private_folder() / exact_json.digest(str(path.resolve()))[:12]


def _keep(path: Path, value: Any) -> None:
    for folder in (private_folder(), path.parent):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    write_whole(path, json.dumps(value, indent=2, ensure_ascii=False).encode(), 0o600)


def _save(path: Path, before: Table, document: Any) -> None:
    if _plain(document) == before:
        return
    text = document.as_string() if hasattr(document, "as_string") else _text(path)
    for key in () if hasattr(document, "as_string") else before:
        if document[key] != before[key]:
            text = _with_changes(text, key, before[key], document[key])
    _write(path, text)


def _write(path: Path, text: str) -> None:
    path, mode = path.resolve(), path.stat().st_mode  # a link into a folder of dotfiles stays a link
    write_whole(path, text.encode(), mode)
    path.chmod(mode)


def _with_changes(text: str, key: str, old: Any, new: Any) -> str:
    """Only the innermost members that differ are written anew, so the comments around them stay."""
    span = jsonc.span_of(text, key)
    if not (span and isinstance(old, dict) and isinstance(new, dict)):
        return jsonc.with_member(text, key, new)
    start, end = span
    margin = "\n" + re.findall(r"(?:\A|\n)([ \t]*)", text[:start])[-1]
    inner = text[start:end].replace(margin, "\n")
    for name in new | old:
        if old.get(name) != new.get(name):
            inner = _with_changes(inner, name, old.get(name), new.get(name))
    return text[:start] + inner.replace("\n", margin) + text[end:]
