"""The one set of actions into which every client's tool calls are turned."""

import hashlib
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from handraise.core import exact_json, limits
from handraise.core.diffs import unified_diff
from handraise.core.distribution import how_to_add
from handraise.core.request import Request, Risk, attachment_digest

# Beyond this an argument travels as the request's attachment. It leaves room for signals that repeat it.
_INLINE_BYTES = limits.FIELD_BYTES // 4
_SETTINGS_FOLDERS = {".claude", ".codex", ".gemini"}
_CHECKOUTS = "worktrees"  # the clients keep copies of a project here, inside their own folders


class Denied(Exception):
    """The call must not run. The model reads the reason."""


class Workplace:
    """Where a call happens. Its methods describe a call as a request."""

    def __init__(
        self, cwd: str, project: str | None, connection: Path | None, settings: Sequence[Path]
    ) -> None:
        self.cwd = Path(os.path.realpath(cwd))
        self._project = self.resolve(project or cwd)
        self._connection = connection and self.resolve(str(connection))
        near = [folder / name for folder in (self._project, self.cwd) for name in _SETTINGS_FOLDERS]
        files = [
            folder / name
            for folder in near
            for name in ("settings.json", "settings.local.json", "hooks.json")
        ]
        self._settings = [self.resolve(str(each)) for each in (*settings, *near, *files)]

    def resolve(self, path: str) -> Path:
        return Path(os.path.realpath(self.cwd / os.path.expanduser(path)))

    def shell(self, command: str, folder: str | None, more: dict[str, Any], *, bash: bool = True) -> Request:
        cwd = self.resolve(folder or ".")
        commands, plain = _read_line(command) if bash and len(command) <= _INLINE_BYTES // 4 else ([], False)
        words = {word for each in commands for word in each[1:]}
        words |= {
            part for word in words if word.startswith("-") for part in (word[2:], word.partition("=")[2])
        }
        paths = [cwd, *(Path(os.path.realpath(cwd / word)) for word in words if "\0" not in word)]
        moves = any(each[0] in ("cd", "pushd", "popd") for each in commands)
        signals = {
            "commands": commands,
            "plain": plain,
            "in_project": plain and not moves and all(map(self._is_inside, paths)),
            "own_settings": any(self._is_setting(each) or self._holds_token(each) for each in paths),
        }
        name = ", ".join(dict.fromkeys(each[0] for each in commands)) if plain else ""
        title = f"Run {name}?" if 0 < len(name) <= 60 else "Run a shell command?"
        return _request("shell", title, more | {"command": command, "cwd": str(cwd)}, signals)

    def read(self, path: str, more: dict[str, Any]) -> Request:
        real = self.resolve(path)
        signals = {"in_project": self._is_inside(real), "own_settings": self._holds_token(real)}
        return _request("file.read", f"Read {real.name or real}?", more | {"path": str(real)}, signals, "low")

    def write(self, path: str, content: str) -> Request:
        real = self.resolve(path)
        verb, diff = "Overwrite" if real.exists() else "Create", unified_diff(text_of(real), content)
        request = self.patch(path, diff, verb)
        if request.attachment is None:
            return request
        data = content.encode()
        return replace(
            request, args=request.args | {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        )

    def edit(self, path: str, replacements: Sequence[tuple[str, str, bool]]) -> Request:
        """Each replacement is the old text, the new, and whether it is for every occurrence."""
        before = after = text_of(self.resolve(path)).replace("\r\n", "\n")
        for old, new, every in replacements:
            old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
            # The clients would guess at a near match, and then what was shown is not what is written.
            if old not in after or (after and (not old or (after.count(old) > 1 and not every))):
                raise Denied(
                    f"old_string does not match {path} exactly and once. Read the file, and copy from it."
                )
            after = after.replace(old, new)
        return self.patch(path, unified_diff(before, after), "Edit")

    def patch(self, path: str, diff: str, verb: str, **more: Any) -> Request:
        real = self.resolve(path)
        is_own = self._is_setting(real) or self._holds_token(real) or _names_settings(self.cwd / path)
        signals = {"in_project": self._is_inside(real), "own_settings": is_own}
        return _request(
            "file.write", f"{verb} {real.name}?", {"path": str(real), **more, "diff": diff}, signals
        )

    def fetch(self, url: str, more: dict[str, Any]) -> Request:
        # As the clients' own URL parser reads it, for which a backslash ends the host.
        host = urlsplit(url.strip().replace("\\", "/")).hostname
        if not host:
            raise Denied(f"{url!r} is not a URL with a host.")
        return _request("web.fetch", f"Fetch from {host}?", more | {"url": url, "host": host}, {}, "medium")

    def mcp(self, server: str, tool: str, args: dict[str, Any]) -> Request:
        return _request(f"mcp.{server}.{tool}", f"Call {tool} of {server}?", args, {})

    def tool(self, name: str, args: dict[str, Any]) -> Request:
        return _request(f"tool.{name}", f"Use {name}?", args, {})

    def _is_inside(self, path: Path) -> bool:
        # A session that was started in the home folder, or above it, has no project.
        return path.is_relative_to(self._project) and not self.resolve("~").is_relative_to(self._project)

    def _is_setting(self, path: Path) -> bool:
        return _names_settings(path) or any(
            _is_within(path, each) and not _is_within(path, each / _CHECKOUTS) for each in self._settings
        )

    def _holds_token(self, path: Path) -> bool:
        return self._connection is not None and _is_within(self._connection, path)


def text_of(path: Path) -> str:
    """Empty unless it is a regular file: reading a pipe or a device might never end."""
    if not path.is_file():
        return ""
    if path.stat().st_size > limits.ATTACHMENT_BYTES:
        raise Denied(
            f"{path} is larger than {limits.ATTACHMENT_BYTES >> 20} MB, so a change to it cannot be shown."
        )
    return path.read_bytes().decode(errors="replace")


def _names_settings(path: Path) -> bool:
    parts = [part.lower() for part in path.parts]
    return any(name in _SETTINGS_FOLDERS and inner != _CHECKOUTS for name, inner in pairwise([*parts, ""]))


def _is_within(path: Path, folder: Path) -> bool:
    """Whatever the letter case, as on macOS and Windows."""
    return Path(str(path).lower()).is_relative_to(str(folder).lower())


def _read_line(command: str) -> tuple[list[list[str]], bool]:
    try:
        from handraise.agent_runtime.hooks.shell import read_line
    except ModuleNotFoundError:
        raise Denied(f"The hook has no shell parser. {how_to_add('hooks')}") from None
    return read_line(command)


def _request(
    action: str, title: str, args: dict[str, Any], signals: dict[str, Any], risk: Risk = "high"
) -> Request:
    # Always there, since a rule that reads a missing signal refuses the request.
    signals = {"commands": [], "plain": False, "in_project": False, "own_settings": False} | signals
    first = [name for name in ("command", "url", "path") if name in args]
    args, attachment = {name: args[name] for name in (*first, *args)}, None
    sizes = {name: len(exact_json.encode(value)) for name, value in args.items()}
    if sum(sizes.values()) > _INLINE_BYTES:
        name = max(sizes, key=sizes.__getitem__)
        attachment = args[name] if isinstance(args[name], str) else exact_json.dumps(args[name])
        args[name] = attachment_digest(attachment)
    return Request(
        re.sub(r"\s", "_", action),
        title,
        args=args,
        signals=signals,
        risk="critical" if signals["own_settings"] else risk,
        attachment=attachment,
    )
