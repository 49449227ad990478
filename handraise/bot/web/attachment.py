"""A request's attachment: one part on its page, a search through all parts, and the whole as a file."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from fastapi import Response
from fastapi.responses import StreamingResponse

from handraise.bot.web.answer_form import whole_number
from handraise.bot.web.visit import Visit
from handraise.model.case import Case
from handraise.privacy.invisible import visible
from handraise.privacy.masking import without_secrets
from handraise.store.requests.attachments import read_parts
from handraise.util.diffs import is_diff
from handraise.util.problem import Problem, invalid

_MOST_HITS, _LONGEST_SEARCH, _AROUND = 20, 200, 60


class Hit(NamedTuple):
    part: int
    line: int  # within its part, from 1
    before: str
    found: str
    after: str


class Part(NamedTuple):
    name: str  # of the argument that it stands for
    text: str
    is_diff: bool
    number: int
    total: int
    sought: str
    hits: list[Hit]
    has_more_hits: bool
    line: int | None  # the one to lead to


def _name_of(case: Case) -> str:
    return next((name for name, value in case.request.args.items() if value == case.request.attachment), "")


def _shown(part: str, name: str) -> str:
    return visible(without_secrets(part.removesuffix("\n"), name))


def part_of(visit: Visit, case: Case) -> Part | None:
    if case.request.attachment is None:
        return None
    name, parts, sought = (
        _name_of(case),
        read_parts(visit.commands.store, case),
        visit.query.get("find", "").strip(),
    )
    if len(sought) > _LONGEST_SEARCH:
        raise invalid(visit.say("Search for at most {count} characters.", count=_LONGEST_SEARCH))
    number = max(min(whole_number(visit.query.get("part", "")) or 1, len(parts)), 1)
    first, text = (parts[0], parts[number - 1]) if parts else ("", "")
    hits = list(islice(_hits(parts, name, sought), _MOST_HITS + 1)) if sought else []
    return Part(
        name=visible(without_secrets(name)),
        text=_shown(text, name),
        # Only its head tells a diff from a list of bullets.
        is_diff=(is_diff(first) or first.startswith("*** Begin Patch")) and is_diff(f"@@\n{text}"),
        number=number,
        total=len(parts),
        sought=sought,
        hits=hits[:_MOST_HITS],
        has_more_hits=len(hits) > _MOST_HITS,
        line=whole_number(visit.query.get("line", "")),
    )


def _hits(parts: list[str], name: str, sought: str) -> Iterator[Hit]:
    pattern = re.compile(re.escape(sought), re.IGNORECASE)
    for number, part in enumerate(parts, 1):
        # Masking is slow, so it only confirms a hit.
        lines = _shown(part, name).split("\n") if pattern.search(part) else []
        for row, line in enumerate(lines, 1):
            if found := pattern.search(line):
                start, end = found.span()
                yield Hit(
                    number, row, line[max(start - _AROUND, 0) : start], found[0], line[end : end + _AROUND]
                )


def download(visit: Visit, case: Case) -> Response:
    """As it was sent, but for its secrets."""
    name, parts = _name_of(case), read_parts(visit.commands.store, case) if case.request.attachment else []
    if not parts:
        raise Problem(404, "not_found", visit.say("This request has no attachment, or it has been erased."))
    return StreamingResponse(
        (without_secrets(each, name) for each in parts),
        headers={"Content-Disposition": f'attachment; filename="{case.id}.txt"'},
        media_type="text/plain",
    )
