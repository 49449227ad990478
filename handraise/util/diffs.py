"""A change to a text, line by line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

# Past this many changes among lines that both sides have, all but the equal ends counts as replaced.
_MOST_CHANGES = 1500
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
    # A line that only one side has is a change anyway, and costs nothing here.
    shared = set(old) & set(new)
    olds, news = ([index for index, line in enumerate(each) if line in shared] for each in (old, new))
    runs = _common_runs([old[each] for each in olds], [new[each] for each in news])
    return [(olds[x + n], news[y + n], 1) for x, y, size in runs for n in range(size)]


def _common_runs(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """Myers's algorithm. difflib takes minutes on repeated lines, and compiled ones bloat the client."""
    reached: dict[int, tuple[int, Any]] = {1: (0, None)}  # by diagonal: how far, and the runs on the way
    for changes in range(_MOST_CHANGES + 1):
        for diagonal in range(-changes, changes + 1, 2):
            down, above = reached.get(diagonal + 1, (-1, None))
            right, left = reached.get(diagonal - 1, (-1, None))
            start, path = (down, above) if down > right else (right + 1, left)
            x = start
            while x < len(old) and x - diagonal < len(new) and old[x] == new[x - diagonal]:
                x += 1
            path = ((start, start - diagonal, x - start), path) if x > start else path
            if x >= len(old) and x - diagonal >= len(new):
                runs = []
                while path:
                    run, path = path
                    runs.append(run)
                return runs[::-1]
            reached[diagonal] = x, path
    return []


def _equal_run(first: list[str], second: list[str]) -> int:
    differences = (
        index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other
    )
    return next(differences, min(len(first), len(second)))
