"""Puts the hook into a client's settings and takes it out, keeping all else that they hold."""

import hashlib
import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, NamedTuple

from handraise.agent_runtime.hooks import jsonc
from handraise.agent_runtime.hooks.client import CodingAgent, Options
from handraise.agent_runtime.hooks.clients import opencode_lock
from handraise.util.files import text_of, write_whole
from handraise.util.problem import invalid

OWN_PROFILE = "user"
REPLY_SECONDS = 8 * 3600  # for which "finished" takes a reply, where waiting holds nobody up

_DID_NOT_RUN = "The Handraise hook did not run, so nobody has approved this."
_MARGIN_SECONDS = 30  # between the hook's own deadline and the client's
_PLUGIN_MARK = "Written by `handraise hook install`"
_OURS = re.compile(r"\bhandraise(\.exe)?['\"]? hook \w")


class Connection(NamedTuple):
    """Kept in a file, since a client may withhold a token from its hooks, and shows its shell the rest."""

    url: str | None = None
    token: str | None = None


def read_connection(path: Path) -> Connection:
    try:
        return Connection(**json.loads(path.read_bytes()))
    except FileNotFoundError:
        raise invalid(
            f"The hook has no token, since {path} is missing. Run `handraise hook install`."
        ) from None


def connection_file(agent: CodingAgent, options: Options) -> Path | None:
    return options.connection or (profile_file(agent, options.profile) if options.profile else None)


def connection_of(agent: CodingAgent, options: Options) -> Connection:
    found = read_connection(file) if (file := connection_file(agent, options)) else Connection()
    return found._replace(url=options.url or found.url)


def profile_file(agent: CodingAgent, profile: str) -> Path:
    """In the user's own folder whichever settings hold the hook, so that no token lands in a project."""
    return agent.home().absolute() / (
        "handraise.json" if profile == OWN_PROFILE else f"handraise-{profile}.json"
    )


def own_settings(agent: CodingAgent) -> Path:
    return agent.home() / agent.settings_file


def is_managed(agent: CodingAgent, path: Path) -> bool:
    return path.name.startswith("managed") or any(
        path.resolve().is_relative_to(each.resolve().parent) for each in agent.managed()
    )


def profile_of(agent: CodingAgent, path: Path) -> str:
    """Each project's settings have a token of their own. Managed ones use each user's."""
    if is_managed(agent, path) or path.resolve() == own_settings(agent).resolve():
        return OWN_PROFILE
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:12]


def has_hook(agent: CodingAgent, path: Path) -> bool:
    if agent.plugin:
        # The lock outlives a plugin that was damaged or deleted.
        is_left = path.stem == "handraise" and opencode_lock.is_locked(opencode_lock.settings_beside(path))
        return is_left or (path.is_file() and _PLUGIN_MARK in path.read_text("utf-8", "replace"))
    hooks = _hooks_in(agent, path)
    return any(_is_ours(each) for group in hooks.get(agent.event, []) for each in group.get("hooks", []))


def save_connection(agent: CodingAgent, profile: str, connection: Connection) -> None:
    _replace(profile_file(agent, profile), json.dumps(connection._asdict()), 0o600)


def install(agent: CodingAgent, path: Path, options: Options) -> None:
    seconds = int(options.timeout)
    # -E and -P, or a module in the project's folder could stand in for one of the hook's.
    words = [sys.executable, "-E", "-P", "-m", "handraise", "hook", agent.name, "--timeout", str(seconds)]
    words += ["--profile", profile_of(agent, path)]
    # Or a user could send the hook to a service of their own.
    words += ["--url", str(options.url)] if is_managed(agent, path) else []
    words += ["--relay"] * options.relay + ["--reads-when-down"] * options.reads_when_down
    words += ["--hold", f"{options.hold:g}"] if options.hold else []
    if agent.plugin:
        _install_plugin(agent, path, words)
        return
    line, relay, limit = shlex.join(words), agent.relay, seconds + _MARGIN_SECONDS
    # Only exit status 2 with a message stops the call in every client.
    handlers = {
        agent.event: {
            "command": f"{line} || {{ echo '{_DID_NOT_RUN}' >&2; exit 2; }}",
            **agent.handler(limit),
        }
    }
    for event in [*filter(None, [agent.note_event]), *(relay.events if options.relay else ())]:
        handlers[event] = {"command": f"{line} || true", **agent.handler(limit)}
        if event == relay.finish:
            waits = REPLY_SECONDS if relay.waits_aside else int(options.hold)
            handlers[event] |= agent.handler(waits + _MARGIN_SECONDS) | relay.finish_handler
            handlers[event] |= {"command": line} if relay.waits_aside else {}
        # When one of these fails, the client's own prompt must still appear.
        handlers[event].pop("onFailure", None)
    hooks = _without_ours(_hooks_in(agent, path))
    for event, handler in handlers.items():
        hooks[event] = [*hooks.get(event, []), {"matcher": "*", "hooks": [{"type": "command", **handler}]}]
    _save(agent, path, hooks)


def _install_plugin(agent: CodingAgent, path: Path, words: list[str]) -> None:
    is_loaded = path.suffix == ".js" and path.absolute().parent.name in ("plugin", "plugins")
    if not is_loaded or (path.exists() and not has_hook(agent, path)):
        raise invalid(
            f"{agent.label} takes a plugin. Name a new file, such as {agent.folder}/{agent.settings_file}."
        )
    locked = opencode_lock.text_with_lock(beside := opencode_lock.settings_beside(path), is_on=True)
    source = (Path(__file__).with_name("clients") / str(agent.plugin)).read_text("utf-8")
    _replace(path.resolve(), f"// {_PLUGIN_MARK}.\nconst COMMAND = {json.dumps(words)};\n{source}", 0o644)
    _rewrite(beside, locked)


def uninstall(agent: CodingAgent, path: Path) -> None:
    if agent.plugin:
        if opencode_lock.is_locked(beside := opencode_lock.settings_beside(path)):
            _rewrite(beside, opencode_lock.text_with_lock(beside, is_on=False))
        path.unlink(missing_ok=True)
    else:
        _save(agent, path, _without_ours(_hooks_in(agent, path)))
        if path.stem == "handraise" and jsonc.loads(_text_of(agent, path)) == json.loads(agent.preamble):
            path.unlink()


def _text_of(agent: CodingAgent, path: Path) -> str:
    text = text_of(path.read_bytes()) if path.exists() else ""
    return text if text.strip() else agent.preamble


def _hooks_in(agent: CodingAgent, path: Path) -> dict[str, Any]:
    try:
        hooks: dict[str, Any] = jsonc.loads(_text_of(agent, path)).get("hooks", {})
        _without_ours(hooks)  # fails on any other shape
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise invalid(
            f"{path} is not as {agent.label} writes it ({error}). Mend it, and try again."
        ) from None
    return hooks


def _is_ours(handler: dict[str, Any]) -> bool:
    return bool(_OURS.search(handler.get("command", "")))


def _without_ours(hooks: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for event, groups in hooks.items():
        if not isinstance(groups, list) or not _OURS.search(str(groups)):
            kept[event] = groups  # Gemini CLI keeps settings here too.
            continue
        trimmed = (
            group | {"hooks": [e for e in group.get("hooks", []) if not _is_ours(e)]} for group in groups
        )
        if others := [group for group in trimmed if group["hooks"]]:
            kept[event] = others
    return kept


def _save(agent: CodingAgent, path: Path, hooks: dict[str, Any]) -> None:
    _rewrite(path, jsonc.with_member(_text_of(agent, path), "hooks", hooks or None))


def _rewrite(path: Path, text: str) -> None:
    path = path.resolve()  # a link into a folder of dotfiles stays a link
    _replace(path, text, path.stat().st_mode if path.exists() else 0o644)


def _replace(path: Path, text: str, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text.encode(), mode)
    path.chmod(mode)
