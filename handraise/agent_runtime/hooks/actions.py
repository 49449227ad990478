"""The one set of actions into which every client's tool calls are turned."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from handraise.agent_runtime.hooks.effects.paths import Folders, Guarded, Use
from handraise.agent_runtime.hooks.effects.searches import Search
from handraise.agent_runtime.hooks.effects.sensitive import holds_secrets
from handraise.model.effects import listed
from handraise.model.request import LOST_HYPHENS, Request, Risk, attachment_digest
from handraise.util import exact_json, limits
from handraise.util.diffs import unified_diff

# Beyond this an argument travels as the request's attachment. It leaves room for signals that repeat it.
_INLINE_BYTES = limits.FIELD_BYTES // 4
_LONGEST_LINE = _INLINE_BYTES // 4
_MOST_LISTED_BYTES = _INLINE_BYTES // 2
_POWERSHELL_DRIVE = r"(?i)\s(?:env|variable|function|alias|cert|hklm|hkcu|wsman|temp):"
_INCIDENTAL = ("cd", "echo", "head", "tail", "true")  # left out of a title
_FILTERS = ("glob", "include", "include_pattern")


class Denied(Exception):
    """The call must not run. The model reads the reason."""


# The text, the old part and the new in; the text as this client would leave it out.
Replacer = Callable[[str, str, str], str]


class Workplace:
    """Where a call happens. Its methods describe a call as a request."""

    folders_type = Folders

    def __init__(self, cwd: str, project: str | None, guarded: Guarded) -> None:
        self.folders = self.folders_type(project or cwd, cwd, guarded)
        self.cwd = Path(self.folders.real(cwd))

    def resolve(self, path: str) -> Path:
        """Raises Denied where the clients differ on which file is meant."""
        real = self.folders.real(self.cwd / path)
        is_clear = real == self.folders.real(os.path.normpath(self.cwd / path))
        if path != path.strip() or path.startswith("~") or not is_clear:
            raise Denied(f"{path!r} could mean more than one file. Write its absolute path, with no `..`.")
        return Path(real)

    def text_of(self, path: Path, errors: str = "backslashreplace") -> str:
        """Empty unless it is a regular file: reading a pipe or a device might never end."""
        if not path.is_file():
            return ""
        if path.stat().st_size > limits.ATTACHMENT_BYTES:
            most = limits.ATTACHMENT_BYTES >> 20
            raise Denied(f"{path} is larger than {most} MB, so a change to it cannot be shown.")
        return path.read_bytes().decode(errors=errors)

    def shell(self, command: str, folder: str | None, more: dict[str, Any], *, bash: bool = True) -> Request:
        try:
            from handraise.agent_runtime.hooks.effects.lines import follow
            from handraise.agent_runtime.hooks.shell import read_line
        except ModuleNotFoundError:
            from handraise.util.distribution import how_to_add

            raise Denied(f"The hook has no shell parser. {how_to_add('hooks')}") from None
        cwd = str(self.resolve(folder or "."))
        # Codex does not say which shell it is.
        is_read = bash and len(command) <= _LONGEST_LINE and not re.search(_POWERSHELL_DRIVE, command)
        commands, plain = read_line(command) if is_read else ([], False)
        found = follow(command[:_INLINE_BYTES], cwd, self.folders, is_bash=is_read)
        if len(exact_json.encode(found.programs)) > _MOST_LISTED_BYTES:
            found.programs = [[word[:80] for word in each[:4]] for each in found.programs[:100]]
            found.marks.add("unknown")
        moves = any(each[0] in ("cd", "pushd", "popd") for each in commands)
        signals = {
            "commands": commands,
            "plain": plain,
            "in_project": plain
            and not moves
            and not found.marks & {"beyond", "outside"}
            and self.folders.is_inside(cwd),
            "programs": found.programs,
            "unlisted": [] if "unknown" in found.marks else found.unlisted,
        }
        marks = found.marks | ({"unknown"} if found.unlisted else set())
        name = ", ".join([each for each in found.names if each not in _INCIDENTAL] or found.names)
        title = (
            f"Run {name}?" if 0 < len(name) <= 60 and "unknown" not in found.marks else "Run a shell command?"
        )
        return _request("shell", title, more | {"command": command, "cwd": cwd}, marks, signals)

    def read(self, path: str, more: dict[str, Any]) -> Request:
        return self._reading(path, more, self._marks(path, "read"))

    def look(self, path: str, more: dict[str, Any]) -> Request:
        """At a folder's names."""
        picked = self._picked(path, [str(more.get("pattern", ""))])
        return self._reading(path, more, self._marks(path, "look") | picked)

    def search(self, path: str, more: dict[str, Any], *, prints_lines: bool = True) -> Request:
        """By ripgrep or `git grep`, which leave out what git ignores."""
        names = [each for name in _FILTERS if isinstance(each := more.get(name), str)]
        patterns = [more["pattern"]] if isinstance(more.get("pattern"), str) else None
        search = Search(patterns, names, skips_ignored=not more.get("no_ignore")) if prints_lines else None
        return self._reading(path, more, self._marks(path, "read", search) | self._picked(path, names))

    def _picked(self, folder: str, names: list[str]) -> set[str]:
        """A pattern may name a file of secrets."""
        is_secret = any(holds_secrets(f"{folder}/{each.strip('*')}") for each in names if each)
        return {"secret", "sensitive"} if is_secret else set()

    def _reading(self, path: str, more: dict[str, Any], marks: set[str]) -> Request:
        real = self.resolve(path)
        title, signals = f"Read {real.name or real}?", {"in_project": "beyond" not in marks}
        return _request("file.read", title, more | {"path": str(real)}, marks | {"read"}, signals, "low")

    def _marks(self, path: str, use: Use, search: Search | None = None) -> set[str]:
        return self.folders.marks_of(str(self.cwd / path), use, search)

    def write(self, path: str, content: str) -> Request:
        if len(content) > limits.ATTACHMENT_BYTES:
            most = limits.ATTACHMENT_BYTES >> 20
            raise Denied(f"A write of more than {most} MB cannot be shown. Write smaller files.")
        real = self.resolve(path)
        verb, diff = "Overwrite" if real.exists() else "Create", unified_diff(self.text_of(real), content)
        request = self.patch(path, diff, verb)
        if request.attachment is None:
            return request
        data = content.encode()
        return replace(
            request, args=request.args | {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        )

    def edit(
        self,
        path: str,
        replacements: Sequence[tuple[str, str, bool]],
        replacer: Replacer,
        *,
        keeps_bytes: bool = False,
    ) -> Request:
        """Each replacement is the old text, the new, and whether it is for every occurrence."""
        real = self.resolve(path)
        # Most clients write a file back as UTF-8, which loses each byte that was none.
        before, after = (
            self.text_of(real),
            self.text_of(real, "backslashreplace" if keeps_bytes else "replace"),
        )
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
        real, marks = (
            self.resolve(path),
            self._marks(path, "remove" if verb in ("Delete", "Move") else "write"),
        )
        args = {"path": str(real), **more, "diff": diff}
        return _request(
            "file.write", f"{verb} {real.name}?", args, marks, {"in_project": "beyond" not in marks}
        )

    def fetch(self, url: str, more: dict[str, Any]) -> Request:
        # As the clients' own URL parser reads it, for which a backslash ends the host.
        host = urlsplit(url.strip().replace("\\", "/")).hostname
        if not host:
            raise Denied(f"{url!r} is not a URL with a host.")
        marks = {"network"} if url.strip().lower().startswith("http") else {"network", "unknown"}
        return _request(
            "web.fetch", f"Fetch from {host}?", more | {"url": url, "host": host}, marks, {}, "medium"
        )

    def mcp(self, server: str, tool: str, args: dict[str, Any], *, lost_hyphens: bool = False) -> Request:
        signals = {LOST_HYPHENS: True} if lost_hyphens else {}
        return _unlisted(f"mcp.{server}.{tool}", f"Call {tool} of {server}?", args, signals)

    def tool(self, name: str, args: dict[str, Any], effect: str | None = None) -> Request:
        if effect is None:
            return _unlisted(f"tool.{name}", f"Use {name}?", args, {})
        return _request(f"tool.{name}", f"Use {name}?", args, {effect}, {})


def _unlisted(action: str, title: str, args: dict[str, Any], signals: dict[str, Any]) -> Request:
    """A config's `programs` may name the action."""
    return _request(action, title, args, {"unknown"}, signals | {"unlisted": [[action]]})


def _request(
    action: str,
    title: str,
    args: dict[str, Any],
    marks: set[str],
    signals: dict[str, Any],
    risk: Risk = "high",
) -> Request:
    # Always there, since a rule that reads a missing signal refuses the request.
    signals = {
        "commands": [],
        "plain": False,
        "in_project": False,
        "own_settings": "settings" in marks,
        "sensitive": "sensitive" in marks,
        "programs": [],
        "unlisted": [],
        "effects": listed(marks),
        "shared": "shared" in marks,
    } | signals
    args, attachment = fitted(args)
    # Why a person is asked. The config may know what the hook's table lacks.
    usual = ("read", "write", "run", "unknown" if signals["unlisted"] else "")
    notable = [each for each in listed(marks) if each not in usual]
    return Request(
        re.sub(r"\s", "_", action),
        title,
        args=args,
        signals=signals,
        context={"effects": ", ".join(notable)} if notable else {},
        risk="critical" if signals["own_settings"] else risk,
        attachment=attachment,
    )


def fitted(args: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    """The arguments as a card has them, and the attachment that takes the longest if they are too long."""
    first = [name for name in ("command", "url", "path") if name in args]
    args, attachment = {name: args[name] for name in (*first, *args)}, None
    sizes = {name: len(exact_json.encode(value)) for name, value in args.items()}
    if sum(sizes.values()) > _INLINE_BYTES:
        name = max(sizes, key=sizes.__getitem__)
        attachment = args[name] if isinstance(args[name], str) else exact_json.dumps(args[name])
        args[name] = attachment_digest(attachment)
    return args, attachment
