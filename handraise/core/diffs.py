"""A change to a text, line by line."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

# Matching takes quadratic time or worse. Past this, what lies between the equal ends counts as replaced.
_MOST_PAIRS = 250_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NOT_OF_A_DIFF = re.compile(r"^(?![-+ \\]|@@|\*\*\* |\r?$)", re.MULTILINE)


def is_diff(text: object) -> bool:
    """Each line starts with a sign, so none can pass for another part of a card."""
    is_headed = isinstance(text, str) and text.startswith(("@@", "--- ")) and "\n" in text
    return is_headed and not _NOT_OF_A_DIFF.search(str(text))


def unified_diff(before: str, after: str, context: int | None = 3) -> str:
    """Without file names. With no `context`, every unchanged line is kept."""
    rows = list(_rows(_LINE.findall(before), _LINE.findall(after)))
    is_kept = [context is None] * len(rows)
    for index, (sign, _) in enumerate(rows):
        if sign != " " and context is not None:
            start, end = max(index - context, 0), min(index + context + 1, len(rows))
            is_kept[start:end] = [True] * (end - start)
    lines, old, new = [], 0, 0
    for kept, group in groupby(zip(is_kept, rows, strict=True), lambda each: each[0]):
        hunk = [row for _, row in group]
        olds, news = sum(sign != "+" for sign, _ in hunk), sum(sign != "-" for sign, _ in hunk)
        if kept:
            lines.append(f"@@ -{old + bool(olds)},{olds} +{new + bool(news)},{news} @@\n")
            lines += (f"{sign}{line}" + ("" if line[-1] == "\n" else _unended(sign)) for sign, line in hunk)
        old, new = old + olds, new + news
    return "".join(lines).removesuffix("\n")


def first_changes(text: str, most: int) -> str:
    """A diff of more than `most` lines, cut to its first changes. Any other text stays as it is."""
    lines = text.split("\n")
    if len(lines) <= most or not is_diff(text):
        return text
    return "\n".join(["@@", *[each for each in lines if each.startswith(("+", "-"))][:most], " …"])


def _unended(sign: str) -> str:
    return "\n" if sign == " " else "\n\\ No newline at end of file\n"


def _rows(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    head = _equal_run(old, new)
    tail = _equal_run(old[head:][::-1], new[head:][::-1])
    gone, come = old[head : len(old) - tail], new[head : len(new) - tail]
    whole = [("replace", 0, len(gone), 0, len(come))]
    steps = whole if len(gone) * len(come) > _MOST_PAIRS else SequenceMatcher(None, gone, come).get_opcodes()
    yield from ((" ", line) for line in old[:head])
    for kind, old_start, old_end, new_start, new_end in steps:
        yield from ((" " if kind == "equal" else "-", line) for line in gone[old_start:old_end])
        yield from (("+", line) for line in come[new_start:new_end] if kind != "equal")
    yield from ((" ", line) for line in old[len(old) - tail :])


def _equal_run(first: list[str], second: list[str]) -> int:
    differences = (
        index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other
    )
    return next(differences, min(len(first), len(second)))
