"""Parts the cells of a table whose columns stand so close that OCR read across them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from handraise.redaction.labels import label_of
from handraise.redaction.lines import Placed, TextLine, arrange

_REST_OF_HEADER = re.compile(
    r"(?i:(?:number|no|name|id|address|by|to|of|line)\b)|[a-z]|[号码名人称]|姓名|(?<=出生)."
)
_BETWEEN_WORDS = re.compile(r"(?<= )(?=\S)|(?<=[!-~])(?=[\u4e00-\u9fff])|(?<=[\u4e00-\u9fff])(?=[!-~])")
_BETWEEN_HAN = re.compile(r"(?<=[\u4e00-\u9fff])(?=[\u4e00-\u9fff])")
_RUN_TOGETHER = re.compile(r"(?<=[a-z\d])(?=[A-Z$¥€£+(])|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)")


def into_cells(placed: list[Placed]) -> list[Placed]:
    """The lines, each cut where a column starts."""
    cuts: dict[Placed, set[int]] = {}
    for header in filter(_is_in_header_row, placed):
        for start in (0, *_beside_labels(header.text)):
            cells = list(_crossing(header, _edge(header, start), placed))
            level = [
                (line, index) for line, index in cells if index is not None and ":" not in line.text[:index]
            ]
            # In a paragraph a word now and then starts right under another. In a table all do.
            if len(level) >= max(3 if all(index for _, index in level) else 2, 0.7 * len(cells)):
                for line, index in [(header, start), *level]:
                    if index:
                        cuts.setdefault(line, set()).add(index)
    if not cuts:
        return placed
    return arrange(cell for line in placed for cell in _cut(line, cuts.get(line, set())))


def _is_in_header_row(line: Placed) -> bool:
    texts = [other.text for other in line.row if len(other.text) > 2 or other.text.isalpha()]
    if re.search(r"[\d@:,]{2}|[:,]", line.text) or any(re.search(r"\d{3}|@", text) for text in texts):
        return False
    return any(map(_label_ends, texts))


def _beside_labels(text: str) -> list[int]:
    return [at for at in _label_ends(text) if 0 < at < len(text)]


@lru_cache(1024)
def _label_ends(text: str) -> frozenset[int]:
    """Where each label in the text starts and ends."""
    breaks = [0, *_header_breaks(text), len(text)] if len(text) <= 80 else []
    spans = ((start, end) for n, start in enumerate(breaks) for end in breaks[n + 1 : n + 5])
    return frozenset(at for start, end in spans if label_of(text[start:end]) for at in (start, end))


def _header_breaks(text: str) -> list[int]:
    found = {
        each.start() for kind in (_BETWEEN_WORDS, _BETWEEN_HAN, _RUN_TOGETHER) for each in kind.finditer(text)
    }
    return sorted(at for at in found if 2 <= at <= len(text) - 2 and not _REST_OF_HEADER.match(text, at))


def _edge(line: Placed, index: int) -> float:
    """Where a character starts. Its centre is known better than the line's own box."""
    return line.centres[index] - (0.2 if line.text[index].isascii() else 0.33) * line.height


def _crossing(header: Placed, x: float, placed: Sequence[Placed]) -> Iterator[tuple[Placed, int | None]]:
    """The lines under a header that reach `x`, each with the index of the cell that starts there."""
    bottom, slack = header.middle, 0.35 * header.height
    for line in placed:
        if line.middle - bottom > 5 * header.height:
            return
        if (
            line.middle > header.middle + 0.6 * header.height
            and line.left - 1.5 * header.height < x < line.right - slack
        ):
            bottom = line.middle
            index = min((0, *_cell_breaks(line)), key=lambda at: abs(_edge(line, at) - x))
            yield line, index if abs(_edge(line, index) - x) < slack else line.word_after_gap(x)


def _cell_breaks(line: Placed) -> Iterator[int]:
    text, centres = line.text, line.centres
    for kind in (_BETWEEN_WORDS, _RUN_TOGETHER):
        yield from (each.start() for each in kind.finditer(text))
    for at in (each.start() for each in _BETWEEN_HAN.finditer(text)):
        if centres[at] - centres[at - 1] > 0.8 * line.height:
            yield at


def _cut(line: Placed, cuts: set[int]) -> Iterator[TextLine]:
    if not cuts:
        yield replace(line.line, text=line.text)
        return
    for start, stop in pairwise([0, *sorted(cuts), len(line.text)]):
        if text := line.text[start:stop].rstrip():
            end = start + len(text)
            left, _, width, _ = line.part(start, end)
            box = (left, line.top, width, line.height)
            yield replace(line.line, text=text, box=box, centres=line.centres[start:end])
