"""Lines of text on a screen, and how they stand to each other."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from handraise.model.request import Box
from handraise.privacy.categories import Kind


@dataclass(frozen=True)
class TextLine:
    text: str
    box: Box
    score: float = 1.0
    centres: tuple[float, ...] = field(default=(), repr=False)  # the x of each character
    ink: tuple[int, int] | None = field(default=None, repr=False)  # top and bottom, clear of other lines


class Placed:
    """A line with its nearest neighbours."""

    def __init__(self, line: TextLine) -> None:
        self.line = line
        self.text = line.text
        self.left, self.top, self.width, self.height = line.box
        self.right, self.middle = self.left + self.width, self.top + self.height / 2
        self.centre = self.left + self.width / 2
        self.before: Placed | None = None  # on its row
        self.after: Placed | None = None
        self.above: Placed | None = None
        self.below: Placed | None = None
        self.next_row: list[Placed] = []  # near enough to be of the same paragraph

    @cached_property
    def centres(self) -> tuple[float, ...]:
        count = len(self.text)
        return self.line.centres or tuple(self.left + self.width * (n + 0.5) / count for n in range(count))

    @property
    def is_icon(self) -> bool:
        """What OCR makes of a small picture, or an avatar's initials, in front of a text."""
        after = self.after
        is_small = len(self.text) <= (2 if self.text.isascii() else 1)
        return is_small and after is not None and after.left - self.right < 1.5 * after.height

    @cached_property
    def row(self) -> list["Placed"]:
        """With its neighbours on either side."""
        row = [self]
        while row[0].before and len(row) < 12:
            row.insert(0, row[0].before)
        while row[-1].after and len(row) < 24:
            row.append(row[-1].after)
        return row

    @cached_property
    def wrapped(self) -> "Placed | None":
        """The next line of the same cell or paragraph."""
        for below in filter(self.overlaps, self.next_row):
            offsets = [below.left - self.left, below.right - self.right, below.centre - self.centre]
            if (colon := self.text.find(":") + 1) and colon < len(self.text):
                offsets.append(below.left - self.part(colon, len(self.text))[0])  # under the value
            if min(map(abs, offsets)) < 1.5 * self.height:
                return below
        return None

    def overlaps(self, other: "Placed") -> bool:
        return self.left < other.right and other.left < self.right

    def adjoins(self, other: "Placed") -> bool:
        """Whether `other`, to the right, may be the rest of this line, which OCR cut at a space."""
        return other.left - self.right < 0.5 * self.height

    def word_near(self, x: float) -> int | None:
        """Where the word that starts at about `x` is in the text, for cells that OCR ran together."""
        starts = [index + 1 for index, character in enumerate(self.text[:-1]) if character == " "]
        near = (start for start in starts if abs(self.part(start, start + 1)[0] - x) < self.height / 2)
        return next(near, self.word_after_gap(x))

    def word_after_gap(self, x: float) -> int | None:
        """Where the text goes on if it has a gap at `x`, as where OCR passed over an icon."""
        letters = [index for index, character in enumerate(self.text) if character != " "]
        gaps = ((self.centres[a], self.centres[b], b) for a, b in pairwise(letters))
        wide = (index for left, right, index in gaps if left < x < right and right - left > self.height)
        return 0 if x < self.centres[0] else next(wide, None)

    def part(self, start: int, end: int) -> Box:
        """The box around `text[start:end]`."""
        count, centres = len(self.text), self.centres
        pitch = (centres[end - 1] - centres[start]) / max(1, end - start - 1)
        # A character's position is known to about a third of its width.
        reach = min(max(pitch, 0.45 * self.height), 0.6 * self.height)
        left = self.left if start == 0 else max(self.left, round(centres[start] - reach))
        right = self.right if end == count else min(self.right, round(centres[end - 1] + reach))
        # The next cell may be only a few pixels away.
        if start > 1 and self.text[start - 1] == " ":
            left = max(
                left, round(min(centres[start - 2] + 0.3 * self.height, centres[start] - 0.45 * self.height))
            )
        if end < count - 1 and self.text[end] == " ":
            least = centres[end - 1] + (0.3 if self.text[end - 1].isascii() else 0.42) * self.height
            right = min(right, round(max(centres[end + 1] - 0.45 * self.height, least)))
        top, bottom = self.line.ink or (self.top, self.top + self.height)
        return left, top, right - left, bottom - top


class Piece(NamedTuple):
    """The part of a value that is on one line."""

    kind: Kind
    line: Placed
    start: int
    end: int
    is_fragment: bool = False

    @property
    def text(self) -> str:
        return self.line.text[self.start : self.end]


class Wrapped:
    """A line and those that it wraps into, as one text."""

    def __init__(self, line: Placed, most: int) -> None:
        self.lines, self.text, self._offsets = [line], line.text, [0]
        while len(self.lines) < most and (below := self.lines[-1].wrapped):
            has_space = (self.text[-1] + below.text[0]).isascii() and self.text[-1] != "-"
            self.text += " " * has_space
            self._offsets.append(len(self.text))
            self.text += below.text
            self.lines.append(below)

    def pieces(self, kind: Kind, start: int, end: int) -> list[Piece]:
        return [
            Piece(kind, line, max(0, start - offset), min(len(line.text), end - offset))
            for line, offset in zip(self.lines, self._offsets, strict=True)
            if start < offset + len(line.text) and end > offset
        ]


def arrange(lines: Iterable[TextLine]) -> list[Placed]:
    """From top to bottom, so that whatever is `above` a line comes before it."""
    placed = sorted(map(Placed, lines), key=lambda line: line.middle)
    middles = [line.middle for line in placed]

    def between(top: float, bottom: float) -> list[Placed]:
        return placed[bisect_left(middles, top) : bisect_right(middles, bottom)]

    for line in placed:
        row = between(line.middle - line.height / 2, line.middle + line.height / 2)
        # OCR may read a scrap of a line a second time, which is no neighbour of anything.
        line.before = max((o for o in row if o.left < line.left), key=lambda o: o.right, default=None)
        beyond = (o for o in row if o.left > line.left and o.right > line.right)
        line.after = min(beyond, key=lambda o: o.left, default=None)
        higher = between(line.middle - 8 * line.height, line.middle - line.height / 2)
        line.above = next((other for other in reversed(higher) if other.overlaps(line)), None)
        lower = between(line.middle + line.height / 2, line.middle + 4 * line.height)
        line.below = next((other for other in lower if other.overlaps(line)), None)
        lower = between(line.middle + line.height / 2, line.middle + 2 * line.height)
        line.next_row = [
            other
            for other in lower
            if other.middle - line.middle < 1.65 * max(line.height, other.height)
            and 0.4 < other.height / line.height < 2.5
        ]
    return placed
