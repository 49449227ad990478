"""The one set of actions into which every client's tool calls are turned."""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from handraise.agent_runtime.hooks.sensitive import holds_secrets, runs_by_itself
from handraise.model.request import LOST_HYPHENS, Request, Risk, attachment_digest
from handraise.util import exact_json, limits
from handraise.util.diffs import unified_diff
from handraise.util.distribution import how_to_add

# Beyond this an argument travels as the request's attachment. It leaves room for signals that repeat it.
_INLINE_BYTES = limits.FIELD_BYTES // 4
# What may be a path, wherever it stands in a line: after a redirection, in quotes or inside another shell.
_PATH = re.compile(r"[^\s;&|<>()`=,]+")
_POWERSHELL_DRIVE = re.compile(r"(?i)(?:env|variable|function|alias|cert|hklm|hkcu|wsman|temp):")
_FILTERS = ("glob", "include", "include_pattern")
_CHECKOUTS = "worktrees"  # the clients keep copies of a project here, inside their own folders


class Denied(Exception):
    """The call must not run. The model reads the reason."""


class Guarded(NamedTuple):
    """What an agent must not change or read, lest it switch the hook off."""

    folder_names: Collection[str]  # of the clients' settings, wherever they are
    places: Sequence[Path]
    tokens: Sequence[Path]


# The text, the old part and the new in; the text as this client would leave it out.
Replacer = Callable[[str, str, str], str]


class Workplace:
    """Where a call happens. Its methods describe a call as a request."""

    def __init__(self, cwd: str, project: str | None, guarded: Guarded) -> None:
        self.cwd = _real(cwd)
        self._project, self._folder_names = _real(project or cwd), guarded.folder_names
        self._tokens = [_real(each) for each in guarded.tokens]
        near = [folder / name for folder in (self._project, self.cwd) for name in guarded.folder_names]
        files = [
            folder / name
            for folder in near
            for name in ("settings.json", "settings.local.json", "hooks.json")
        ]
        self._settings = [_real(each) for each in (*guarded.places, *near, *files)]

    def resolve(self, path: str) -> Path:
        """Raises Denied where the clients differ on which file is meant."""
        real = _real(self.cwd / path)
        if path != path.strip() or path.startswith("~") or real != _real(os.path.normpath(self.cwd / path)):
            raise Denied(f"{path!r} could mean more than one file. Write its absolute path, with no `..`.")
        return real

    def shell(self, command: str, folder: str | None, more: dict[str, Any], *, bash: bool = True) -> Request:
        cwd = self.resolve(folder or ".")
        is_short = len(command) <= _INLINE_BYTES // 4
        commands, plain = _read_line(command) if bash and is_short else ([], False)
        words = {word for each in commands for word in each[1:]}
        plain = plain and not any(map(_POWERSHELL_DRIVE.match, words))  # Codex does not say which shell it is
        if not plain or "-c" in words or "-lc" in words:
            bare = os.path.expandvars(re.sub(r"""["']""", "", command[:_INLINE_BYTES]).replace("\\", "/"))
            words |= set(map(os.path.expanduser, _PATH.findall(bare)))
        words |= {
            part for word in words if word.startswith("-") for part in (word[2:], word.partition("=")[2])
        }
        paths = [cwd, *(_real(cwd / word) for word in words if "\0" not in word)]
        moves = any(each[0] in ("cd", "pushd", "popd") for each in commands)
        # A search of a folder prints what its hidden files hold too.
        searches = any(
            each[0] == "grep" and any(re.match(r"-\w*[rR]", word) for word in each) for each in commands
        )
        signals = {
            "commands": commands,
            "plain": plain,
            "in_project": plain and not moves and all(map(self._is_inside, paths)),
            "own_settings": any(self._is_setting(each) or self._holds_token(each) for each in paths),
            "sensitive": any(map(holds_secrets, paths))
            or (searches and any(map(_has_secrets_inside, paths))),
        }
        name = ", ".join(dict.fromkeys(each[0] for each in commands)) if plain else ""
        title = f"Run {name}?" if 0 < len(name) <= 60 else "Run a shell command?"
        return _request("shell", title, more | {"command": command, "cwd": str(cwd)}, signals)

    def read(self, path: str, more: dict[str, Any]) -> Request:
        real = self.resolve(path)
        # A search may pick its files by name.
        picked = [real / each.strip("*") for name in _FILTERS if isinstance(each := more.get(name), str)]
        signals = {
            "in_project": self._is_inside(real),
            "own_settings": self._holds_token(real),
            "sensitive": any(map(holds_secrets, (real, self.cwd / path, *picked))),
        }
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

    def edit(self, path: str, replacements: Sequence[tuple[str, str, bool]], replacer: Replacer) -> Request:
        """Each replacement is the old text, the new, and whether it is for every occurrence."""
        real = self.resolve(path)
        # The clients write a file back as UTF-8, which loses each byte that was none.
        before, after = text_of(real), text_of(real, "replace")
        if "\0" in before:
            raise Denied(f"{path} is not UTF-8 text, so an edit to it cannot be shown.")
        is_mixed = 0 < before.count("\r\n") < before.count("\n")
        before, after = before.replace("\r\n", "\n"), after.replace("\r\n", "\n")
        for old, new, every in replacements:
            old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
            # The clients would guess at a near match, and then what was shown is not what is written.
            if old not in after or (after and (not old or (after.count(old) > 1 and not every))):
                raise Denied(
                    f"old_string does not match {path} exactly and once. Read the file, and copy from it."
                )
            after = replacer(after, old, new) if old else new
        unknown = {"line_endings": "mixed; the client may make them all alike"} if is_mixed else {}
        return self.patch(path, unified_diff(before, after), "Edit", **unknown)

    def patch(self, path: str, diff: str, verb: str, **more: Any) -> Request:
        real, named = self.resolve(path), self.cwd / path
        signals = {
            "in_project": self._is_inside(real),
            "own_settings": self._is_setting(real) or self._holds_token(real) or self._names_settings(named),
            "sensitive": any(holds_secrets(each) or runs_by_itself(each) for each in (real, named)),
        }
        return _request(
            "file.write", f"{verb} {real.name}?", {"path": str(real), **more, "diff": diff}, signals
        )

    def fetch(self, url: str, more: dict[str, Any]) -> Request:
        # As the clients' own URL parser reads it, for which a backslash ends the host.
        host = urlsplit(url.strip().replace("\\", "/")).hostname
        if not host:
            raise Denied(f"{url!r} is not a URL with a host.")
        return _request("web.fetch", f"Fetch from {host}?", more | {"url": url, "host": host}, {}, "medium")

    def mcp(self, server: str, tool: str, args: dict[str, Any], *, lost_hyphens: bool = False) -> Request:
        signals = {LOST_HYPHENS: True} if lost_hyphens else {}
        return _request(f"mcp.{server}.{tool}", f"Call {tool} of {server}?", args, signals)

    def tool(self, name: str, args: dict[str, Any]) -> Request:
        return _request(f"tool.{name}", f"Use {name}?", args, {})

    def _is_inside(self, path: Path) -> bool:
        # A session that was started in the home folder, or above it, has no project.
        return path.is_relative_to(self._project) and not _real(Path.home()).is_relative_to(self._project)

    def _is_setting(self, path: Path) -> bool:
        return self._names_settings(path) or any(
            _is_within(path, each) and not _is_within(path, each / _CHECKOUTS) for each in self._settings
        )

    def _names_settings(self, path: Path) -> bool:
        parts = [part.lower() for part in path.parts]
        return any(
            name in self._folder_names and inner != _CHECKOUTS for name, inner in pairwise([*parts, ""])
        )

    def _holds_token(self, path: Path) -> bool:
        return any(_is_within(each, path) for each in self._tokens)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _has_secrets_inside(folder: Path) -> bool:
    with suppress(OSError):
        return any(map(holds_secrets, folder.iterdir()))
    return False


def text_of(path: Path, errors: str = "backslashreplace") -> str:
    """Empty unless it is a regular file: reading a pipe or a device might never end."""
    if not path.is_file():
        return ""
    if path.stat().st_size > limits.ATTACHMENT_BYTES:
        raise Denied(
            f"{path} is larger than {limits.ATTACHMENT_BYTES >> 20} MB, so a change to it cannot be shown."
        )
    return path.read_bytes().decode(errors=errors)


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
    signals = {
        "commands": [],
        "plain": False,
        "in_project": False,
        "own_settings": False,
        "sensitive": False,
    } | signals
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
