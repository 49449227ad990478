"""Whether a search of a folder would print a line of a file that holds secrets."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from typing import NamedTuple

from handraise.agent_runtime.hooks.effects.sensitive import holds_secrets

MOST_FILES = 10_000  # nearest first
_MOST_BYTES = 1 << 20
_NOT_THE_PROJECTS = {".git", "node_modules", ".venv", "venv", "vendor", "target", "__pycache__"}


class Search(NamedTuple):
    patterns: Sequence[str] | None  # None: it may print any line
    names: Sequence[str] = ()  # it reads only the files that one of these matches
    skips_ignored: bool = False
    skips_hidden: bool = False


def secret_found_by(search: Search, folder: str) -> bool:
    found = [
        path
        for path in _secret_files(folder, search.skips_hidden and not search.names)
        if _is_picked(path, search.names) and _may_match(search.patterns, path)
    ]
    # A file that is picked by name is searched even if it is ignored.
    return bool(found) and not (search.skips_ignored and not search.names and _are_ignored(found, folder))


def _secret_files(folder: str, skips_hidden: bool) -> Iterator[str]:
    ahead, seen = deque([folder]), 0
    while ahead and seen < MOST_FILES:
        with suppress(OSError), os.scandir(ahead.popleft()) as entries:
            for entry in entries:
                seen += 1
                if entry.name in _NOT_THE_PROJECTS or (skips_hidden and entry.name[0] == "."):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    ahead.append(entry.path)
                elif holds_secrets(entry.path) and entry.is_file():
                    yield entry.path


def _is_picked(path: str, names: Sequence[str]) -> bool:
    def picks(name: str) -> bool:
        if choice := re.fullmatch(r"([^{}]*)\{([^{}]*)\}([^{}]*)", name):
            return any(picks(f"{choice[1]}{each}{choice[3]}") for each in choice[2].split(","))
        is_unclear = bool(re.search(r"^!|[{, \0]", name))
        return is_unclear or fnmatch(os.path.basename(path).lower(), name.rpartition("/")[2].lower())

    return not names or any(map(picks, names))


def _may_match(patterns: Sequence[str] | None, path: str) -> bool:
    """By the text that a match must hold, since each tool has a dialect of its own."""
    if patterns is None or any(
        re.search(r"[)+]\\?[?*{]|\(\?|\\[xupP0-9]|\[:|\[\^?\]|\0", e) for e in patterns
    ):
        return True
    try:
        with open(path, "rb") as file:
            text = file.read(_MOST_BYTES).decode(errors="replace").lower()
    except OSError:
        return False
    for pattern in patterns:
        bare = re.sub(r"\\[^|?{}]|\[(?:\\.|[^\]\\])*\]", ".", pattern.lower())
        for choice in re.split(r"\\?\||\n", bare):
            required = re.findall(r"[\w -]+", re.sub(r".\\?(?:[?*]|\{[^}]*\})", ".", choice))
            if all(each in text for each in required):
                return True
    return len(text) >= _MOST_BYTES


def _are_ignored(paths: list[str], folder: str) -> bool:
    import subprocess

    # A repository's own config could name a program for fsmonitor.
    command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--stdin", "-z"]
    try:
        given = os.fsencode("\0".join(paths))
        said = subprocess.run(command, input=given, cwd=folder, capture_output=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return said.count(b"\0") == len(paths)
