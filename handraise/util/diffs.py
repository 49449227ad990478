"""A change to a text, line by line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

# Matching takes the lines times the changes. Past this many, all but the equal ends counts as replaced.
_MOST_CHANGES = 20_000
_CONTEXT = 3
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HEAD = re.compile(r"@@.*\n|--- .*\n\+\+\+ ")
_NOT_OF_A_DIFF = re.compile(r"^(?![-+ \\]|@@|\*\*\* |\r?$)", re.MULTILINE)


def is_diff(text: object) -> bool:
    """Each line starts with a sign, so none can pass for another part of a card."""
    return isinstance(text, str) and bool(_HEAD.match(text)) and not _NOT_OF_A_DIFF.search(text)


def with_line_ends(edited: str, original: str) -> str:
    """A text box knows only LF. A line that was there gets its own end back, and others the usual one."""
    if "\r\n" not in original:
        return edited
    usual = "\r\n" if 2 * original.count("\r\n") >= original.count("\n") else "\n"
    ends: defaultdict[str, list[str]] = defaultdict(list)
    for line in reversed(original.split("\n")[:-1]):
        ends[line.removesuffix("\r")].append("\r\n" if line.endswith("\r") else "\n")
    *lines, last = edited.split("\n")
    return "".join(line + (ends[line].pop() if ends[line] else usual) for line in lines) + last


def unified_diff(before: str, after: str) -> str:
    """Without file names."""
    rows = list(_rows(_LINE.findall(before), _LINE.findall(after)))
    is_kept = [False] * len(rows)
    for index, (sign, _) in enumerate(rows):
        if sign != " ":
            start, end = max(index - _CONTEXT, 0), min(index + _CONTEXT + 1, len(rows))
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
    yield from ((" ", line) for line in old[:head])
    old_at = new_at = 0
    for old_start, new_start, size in [*_equal_blocks(gone, come), (len(gone), len(come), 0)]:
        yield from (("-", line) for line in gone[old_at:old_start])
        yield from (("+", line) for line in come[new_at:new_start])
        yield from ((" ", line) for line in gone[old_start : old_start + size])
        old_at, new_at = old_start + size, new_start + size
    yield from ((" ", line) for line in old[len(old) - tail :])


def _equal_blocks(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """Where each run of equal lines starts in both, and its length."""
    if set(old).isdisjoint(new):
        return []
    from rapidfuzz.distance import Levenshtein  # 20 ms, which most edits do without

    numbers = {line: number for number, line in enumerate({*old, *new})}
    first, second = ([numbers[line] for line in each] for each in (old, new))
    if (changes := Levenshtein.distance(first, second, score_cutoff=_MOST_CHANGES)) > _MOST_CHANGES:
        return []
    blocks = Levenshtein.editops(first, second, score_hint=changes).as_matching_blocks()
    return [(each.a, each.b, each.size) for each in blocks]


def _equal_run(first: list[str], second: list[str]) -> int:
    differences = (
        index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other
    )
    return next(differences, min(len(first), len(second)))
