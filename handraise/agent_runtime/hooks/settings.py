"""Puts the hook into a client's settings and takes it out, keeping all else that they hold."""

import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from handraise.agent_runtime.hooks import jsonc
from handraise.agent_runtime.hooks.client import CodingAgent
from handraise.core.problem import invalid

_MARGIN_SECONDS = 30  # between the hook's own deadline and the client's
_OURS = re.compile(r"\bhandraise(\.exe)?['\"]? hook (claude|codex|gemini)\b")


class Connection(NamedTuple):
    """Kept in a file, since a client may withhold a token from its hooks, and shows its shell the rest."""

    url: str | None = None
    token: str | None = None


def read_connection(path: Path) -> Connection:
    return Connection(**json.loads(path.read_bytes()))


def connection_file(agent: CodingAgent) -> Path:
    """In the user's own folder whichever settings hold the hook, so that no token lands in a project."""
    return agent.home().absolute() / "handraise.json"


def install(agent: CodingAgent, path: Path, connection: Connection, seconds: int) -> None:
    hooks = _without_ours(agent, _hooks_in(agent, path))
    handler = {
        "type": "command",
        "command": _command(agent, seconds),
        **agent.handler(seconds + _MARGIN_SECONDS),
    }
    hooks[agent.event] = [*hooks.get(agent.event, []), {"matcher": "*", "hooks": [handler]}]
    _replace(connection_file(agent), json.dumps(connection._asdict()), 0o600)
    _save(path, hooks)


def uninstall(agent: CodingAgent, path: Path) -> bool:
    """Whether the hook was there."""
    hooks = _hooks_in(agent, path)
    if was_there := any(map(_is_ours, _handlers(agent, hooks))):
        _save(path, _without_ours(agent, hooks))
    return was_there


def _command(agent: CodingAgent, seconds: int) -> str:
    # -E and -P, or a module in the project's folder could stand in for one of the hook's.
    words = [sys.executable, "-E", "-P", "-m", "handraise", "hook", agent.name, "--timeout", str(seconds)]
    line = shlex.join([*words, "--connection", str(connection_file(agent))])
    if os.name == "nt":
        return line
    # Only exit status 2 with a message stops the call in all three clients.
    return f"{line} || {{ echo 'The Handraise hook did not run, so nobody has approved this.' >&2; exit 2; }}"


def _text_of(path: Path) -> str:
    text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    return text if text.strip() else "{}\n"


def _hooks_in(agent: CodingAgent, path: Path) -> dict[str, Any]:
    try:
        hooks: dict[str, Any] = jsonc.loads(_text_of(path)).get("hooks", {})
        _without_ours(agent, hooks)  # fails on any other shape
    except (ValueError, AttributeError, TypeError) as error:
        raise invalid(
            f"{path} is not as {agent.label} writes it ({error}). Mend it, and try again."
        ) from None
    return hooks


def _handlers(agent: CodingAgent, hooks: dict[str, Any]) -> list[dict[str, Any]]:
    return [each for group in hooks.get(agent.event, []) for each in group.get("hooks", [])]


def _is_ours(handler: dict[str, Any]) -> bool:
    return bool(_OURS.search(handler.get("command", "")))


def _without_ours(agent: CodingAgent, hooks: dict[str, Any]) -> dict[str, Any]:
    groups = []
    for group in hooks.get(agent.event, []):
        if others := [each for each in group.get("hooks", []) if not _is_ours(each)]:
            groups.append(group | {"hooks": others})
    return {
        name: each for name, each in (hooks | {agent.event: groups}).items() if groups or name != agent.event
    }


def _save(path: Path, hooks: dict[str, Any]) -> None:
    path = path.resolve()  # a link into a folder of dotfiles stays a link
    text = jsonc.with_member(_text_of(path), "hooks", hooks or None)
    _replace(path, text, path.stat().st_mode if path.exists() else 0o644)


def _replace(path: Path, text: str, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(text.encode())
    os.chmod(draft.name, mode)
    os.replace(draft.name, path)
