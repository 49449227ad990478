"""A config's `programs`: what a team says its own commands do, laid over what the hook found."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from handraise.model.effects import listed
from handraise.model.request import Request

Programs = Mapping[str, Sequence[str]]


def with_programs(request: Request, programs: Programs) -> Request:
    """An entry adds effects, and lifts `unknown` from what the hook's table lacks. It takes no other away."""
    signals = request.signals
    if not programs or not _is_words(signals.get("effects")):
        return request
    unlisted = (
        [[request.action]]
        if request.action != "shell" and signals.get("unlisted")
        else signals.get("unlisted")
    )
    marks = {str(each) for each in signals["effects"]}
    if _commands(unlisted) and all(_entries(each, programs) for each in _commands(unlisted)):
        marks, unlisted = marks - {"unknown"}, []
    for words in (*_commands(signals.get("programs")), [request.action]):
        marks.update(*_entries(words, programs))
    shared = signals.get("shared") is True or "shared" in marks
    return replace(
        request, signals=signals | {"effects": listed(marks), "shared": shared, "unlisted": unlisted or []}
    )


def _entries(words: list[str], programs: Programs) -> list[Sequence[str]]:
    return [
        marks
        for start, marks in programs.items()
        if len(parts := start.split()) <= len(words) and all(map(fnmatchcase, words, parts))
    ]


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _commands(value: Any) -> list[list[str]]:
    return value if isinstance(value, list) and all(map(_is_words, value)) else []
