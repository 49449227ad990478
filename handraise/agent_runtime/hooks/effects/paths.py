"""What it means to use a path in some way: in the project, in a scratch folder, or anywhere else."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from handraise.agent_runtime.hooks.effects.searches import Search, secret_found_by
from handraise.agent_runtime.hooks.effects.sensitive import holds_secrets, runs_by_itself

ANY = "\0"  # stands for the part of a word that only running the line would tell
BELOW = "/**/"  # between a folder and the name of any file below it

# look: at names and sizes. clear: remove with all that it holds.
# name: give it to a program that may do anything with it.
Use = Literal["look", "read", "run", "name", "write", "remove", "clear"]

_MOST_MATCHES = 500
_STREAMS = re.compile(r"/dev/(?:null|zero|u?random|tty|std(?:in|out|err)|fd/[012])")
_LOOSE_SETTINGS = ("opencode.json", "opencode.jsonc")  # in a project, beside the client's folder
# Inside a client's folder. It keeps copies of a project in the first, and the model's own notes in the rest.
_CHECKOUTS = "worktrees"
_NOTES = re.compile(r"/(?:plans|todos|agent-memory|projects/[^/]+/memory|tmp/[^/]+/plans)(?:/|$)")
_RECORDS = re.compile(r"/(?:projects|sessions|session-state|debug|logs?)/")
# These steer later sessions, but cannot switch the hook off.
_PROMPTS = re.compile(r"/(?:skills|commands|agents|scripts|rules|prompts)(?:/|$)|/[^/]+\.md$")
_OWN_READING = re.compile(r"/(?:skills|plugins|commands|agents|projects/[^/]+/[^/]+/tool-results)(?:/|$)")
_LIBRARIES = re.compile(
    r"/(?:go/pkg/mod|\.cargo/registry/src|\.rustup/toolchains|site-packages|\.m2/repository)(?:/|$)"
    r"|^/usr/(?:include|share/(?:doc|man)|local/go)(?:/|$)"
)
_REBUILT = frozenset(
    {"build", "dist", "target", "node_modules", "coverage", "htmlcov", "__pycache__", ".next", ".tox"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache"}
)


class Guarded(NamedTuple):
    """What an agent must not change or read, lest it switch the hook off."""

    folder_names: Collection[str]  # of the clients' settings, wherever they are
    places: Sequence[Path]
    tokens: Sequence[Path]
    home: str = ""  # the user's, if it is not this process's


class Folders:
    """Gives a use of a path its marks: effects, and `settings`, `sensitive` and `beyond` (the project)."""

    def __init__(self, project: str, cwd: str, guarded: Guarded) -> None:
        self.project, self.home = self.real(project), self.real(guarded.home or os.path.expanduser("~"))
        self.temp = self.real(os.environ.get("TMPDIR") or "/tmp")
        self._cwd, self._guarded = cwd, guarded
        self._tokens = [self.real(each) for each in guarded.tokens]

    def real(self, path: str | Path) -> str:
        return os.path.realpath(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def marks(self, word: str, cwd: str, use: Use, search: Search | None = None) -> set[str]:
        """`word` may be a pattern. With `search`, what a folder holds is read too."""
        path = os.path.join(cwd, word)
        if _STREAMS.fullmatch(path):
            return set()
        if ANY in path:
            known = self.marks_of(path.replace(ANY, "_"), use, None)
            return known | {"unknown", "beyond"} | ({"destroy"} if use in ("remove", "clear") else set())
        if BELOW in path:
            folder, _, name = path.partition(BELOW)
            inner = Search(search.patterns if search else None, [name]) if use == "read" else None
            return self.marks_of(f"{folder}/{name}", use, None) | self.marks_of(
                folder, "clear" if use in ("remove", "clear") and name not in _REBUILT else "look", inner
            )
        found = self.marks_of(path, use, search)
        if re.search(r"[*?\[]", word):
            matches = list(islice(self._matches(path), _MOST_MATCHES))
            # A file that is named like an option would be taken for one.
            if word[0] in "*?[" and any(os.path.basename(each).startswith("-") for each in matches):
                found.add("unknown")
            if use == "remove" and not os.path.basename(word).strip("*?.") and not self.is_scratch(path):
                found.add("destroy")
            found = found.union(*(self.marks_of(each, use, search) for each in matches))
        return found

    def _matches(self, pattern: str) -> Iterator[str]:
        import glob

        return glob.iglob(pattern)

    def marks_of(self, named: str, use: Use, search: Search | None) -> set[str]:
        """For one absolute path, as it stands."""
        real, found = self.real(named), set()
        changes, spellings = use in ("write", "remove", "clear"), {real, os.path.normpath(named)}
        is_inside, is_scratch = self.is_inside(real), self.is_scratch(real)
        if not is_inside:
            found.add("beyond")
            is_reading = use in ("look", "read") and (real in self._temps or self._is_reference(real))
            if not (is_scratch or is_reading):
                found.add("outside")
        if changes:
            found.add("write")
        if use == "clear" and not is_scratch and not (is_inside and os.path.basename(real) in _REBUILT):
            found.add("destroy")
        if use in ("remove", "clear") and ("outside" in found or "/.git/" in f"{real}/"):
            found.add("destroy")
        if use != "look" and any(holds_secrets(each.replace(":", "/").rstrip("*?")) for each in spellings):
            found |= {"secret", "sensitive"}
        if search and self._finds_secret(search, real, scans="outside" not in found):
            found |= {"secret", "sensitive"}
        if (
            changes
            and not is_scratch
            and any(runs_by_itself(each) or self._steers(each) for each in spellings)
        ):
            found |= {"privilege", "sensitive"}
        if use != "look" and real in self._tokens:
            found |= {"secret", "settings"}
        may_change = use == "name" and not real.endswith(".md") and self._names_settings(real)
        if may_change or (changes and any(map(self._is_setting, spellings))):
            found |= {"privilege", "settings"}
        return found

    def _finds_secret(self, search: Search, folder: str, *, scans: bool) -> bool:
        if any(is_within(each, folder) for each in (*self._tokens, f"{self.home}/.ssh")):
            return True
        return scans and self.is_folder(folder) and secret_found_by(search, folder)

    def is_inside(self, path: str) -> bool:
        # A session that was started in the home folder, or above it, has no project.
        return _is_below(path, self.project) and not _is_below(self.home, self.project)

    def is_scratch(self, path: str) -> bool:
        """In the temp folder, but not beside a project or a home that is there; or among a client's notes."""
        if _is_below(path, self.project) and not _is_below(self.home, self.project):
            return False
        if _NOTES.match(self._in_client_folder(path)):
            return True
        for temp in self._temps:
            if path != temp and _is_below(path, temp):
                top = f"{temp}/{path[len(temp) + 1 :].partition('/')[0]}"
                is_everything = not os.path.basename(top).strip("*?.")
                return not (is_everything or _is_below(self.project, top) or _is_below(self.home, top))
        return False

    def is_temp(self, path: str) -> bool:
        return path in self._temps or self.is_scratch(path)

    @cached_property
    def _temps(self) -> list[str]:
        found = (self.temp, self.real("/tmp"), "/private/tmp", self.real("/var/tmp"))
        return [each for each in found if each not in ("/", self.home)]

    def _is_reference(self, path: str) -> bool:
        """The source of a library, or what a client keeps for its model to read."""
        return bool(_LIBRARIES.search(path) or _OWN_READING.match(self._in_client_folder(path)))

    def _in_client_folder(self, path: str) -> str:
        homes = [*(f"{self.home}/{name}" for name in self._guarded.folder_names), *self._places]
        return next((path[len(each) :] for each in homes if _is_below(path, each)), "")

    @cached_property
    def _places(self) -> list[str]:
        return [self.real(each) for each in self._guarded.places]

    @cached_property
    def _settings(self) -> list[str]:
        """With links resolved, since a client's settings may be a link to any file."""
        near = [f"{each}/{name}" for each in {self.project, self._cwd} for name in self._guarded.folder_names]
        files = [
            f"{folder}/{name}"
            for folder in (*near, *self._places)
            if os.path.isdir(folder)
            for name in ("settings.json", "settings.local.json", "hooks.json")
        ]
        return [*self._places, *(self.real(each) for each in (*near, *files) if os.path.islink(each))]

    def _is_setting(self, path: str) -> bool:
        return self._names_settings(path) or any(
            is_within(path, each) and not self._is_exempt(path[len(each) :]) for each in self._settings
        )

    def _names_settings(self, path: str) -> bool:
        is_loose = os.path.basename(path).lower() in _LOOSE_SETTINGS
        return is_loose or not all(map(self._is_exempt, self._below_client_folders(path)))

    def _steers(self, path: str) -> bool:
        return any(map(_PROMPTS.match, self._below_client_folders(path)))

    def _below_client_folders(self, path: str) -> list[str]:
        parts = path.lower().split("/")
        names = self._guarded.folder_names
        return ["/".join(["", *parts[index:]]) for index, name in enumerate(parts, 1) if name in names]

    def _is_exempt(self, inner: str) -> bool:
        return _is_below(inner, f"/{_CHECKOUTS}") or any(e.match(inner) for e in (_NOTES, _RECORDS, _PROMPTS))


def _is_below(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_within(path: str, folder: str) -> bool:
    """Whatever the letter case, as on macOS and Windows."""
    return _is_below(path.lower(), folder.lower())
