"""Turns the network's rough map of where text is into one exact place for each line.

The network breaks widely spaced digits into pieces, runs table cells together and now and then
overlooks a line. On a flat background the pixels say exactly where a line ends, so its marks, and any
strokes left over, serve only as starting points. On a photo the marks are taken as they are.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from handraise.model.request import Box
from handraise.redaction.models import Pixels

_FAINT, _SURE = 64, 128  # of 255: a mark's outline, and the least for its peak
_MOST_LEFTOVERS = 200  # a photo or a chart has thousands


class Place(NamedTuple):
    box: Box
    ink: tuple[int, int] | None  # the rows to cover, where they are known exactly
    crop: Pixels
    marked: bool = True  # by the network; otherwise it may well be an icon


class _Mark(NamedTuple):
    core: Box
    grow: int  # the network marks a line shrunk by about this much on every side
    slant: tuple[tuple[float, float], float, float, float] | None  # centre, length, thickness, angle


def find_places(pixels: Pixels, grey: Pixels, corners: Pixels, text_map: Pixels) -> list[Place]:
    marks = [mark for mark in _marks(text_map) if corners[_area(mark.core)].any()]
    traced = _Traced(grey.shape, marks)
    untraced = []
    for mark in sorted(marks, key=lambda mark: -mark.core[2]):
        if traced.share_of(mark.core) > 0.9:
            continue
        if mark.slant or not traced.add(_trace(grey, *_start_of(mark))):
            untraced.append(mark)
    marked = set(traced.lines)
    places = [
        _levelled(pixels, mark) if mark.slant else _place(pixels, mark.core, mark.grow)
        for mark in untraced
        if traced.share_of(mark.core) < 0.9
    ]
    for core in _leftovers(corners, [*traced.lines, *(place.box for place in places)]):
        if traced.share_of(core) < 0.5:
            traced.add(_trace(grey, core, tallest=1.5 * core[3] + 2))

    for ink in traced.lines:
        _, y, _, h = ink
        # The edge hides the letters' soft rim and keeps clear of the next line in a terminal.
        edge = max(1, h // 10)
        rows = (max(0, y - edge), min(len(grey), y + h + edge))
        places.append(_place(pixels, ink, max(3, round(h / 3)))._replace(ink=rows, marked=ink in marked))
    return places


class _Traced:
    """The ink of the lines found so far. Two that overlap on one row become one."""

    def __init__(self, shape: tuple[int, ...], marks: list[_Mark]) -> None:
        self.lines: list[Box] = []
        self._taken = np.zeros(shape, bool)
        long = [(x + w / 2, y + h / 2, w, h + 2 * grow) for (x, y, w, h), grow, _ in marks if w > 4 * h]
        self._long_marks = np.array(long).reshape(-1, 4).T

    def _swallows_a_line(self, box: Box) -> bool:
        """A trace that set out from a border or a picture can take in a whole row or panel."""
        x, y, w, h = box
        across, down, length, height = self._long_marks
        inside = (abs(across - x - w / 2) < w / 2) & (abs(down - y - h / 2) < h / 2)
        too_low = h > 1.2 * height
        return bool(length[inside & too_low].sum() > length[inside & ~too_low].sum())

    def share_of(self, box: Box) -> float:
        return int(np.count_nonzero(self._taken[_area(box)])) / (box[2] * box[3])

    def add(self, lines: list[Box]) -> bool:
        if not lines or any(map(self._swallows_a_line, lines)):
            return False
        for x, y, w, h in lines:
            share = self.share_of((x, y, w, h))
            if share > 0.97:
                continue
            for other in list(self.lines) if share else []:
                ox, oy, ow, oh = other
                if ox < x + w and x < ox + ow and min(y + h, oy + oh) - max(y, oy) > 0.55 * max(h, oh):
                    self.lines.remove(other)
                    right, bottom = max(x + w, ox + ow), max(y + h, oy + oh)
                    x, y = min(x, ox), min(y, oy)
                    w, h = right - x, bottom - y
            self._taken[y : y + h, x : x + w] = True
            self.lines.append((x, y, w, h))
        return True


def _area(box: Box) -> tuple[slice, slice]:
    x, y, w, h = box
    return slice(y, y + h), slice(x, x + w)


def _leftovers(corners: Pixels, lines: list[Box]) -> list[Box]:
    """Clusters of strokes, of the size of text, that are in no line yet."""
    rest = corners.copy()
    for x, y, w, h in lines:
        rest[max(0, y - 2) : y + h + 2, max(0, x - 2) : x + w + 2] = 0
    joined = cv2.dilate(rest, np.ones((3, 7), np.uint8))
    clusters = map(cv2.boundingRect, cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    cores = [(x + 3, y + 2, w - 6, h - 4) for x, y, w, h in clusters if w >= 9 and 9 <= h <= 84]
    return sorted(cores, key=lambda core: -core[2])[:_MOST_LEFTOVERS]


def _marks(text_map: Pixels) -> Iterator[_Mark]:
    mask = (text_map > _FAINT).view(np.uint8)
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, w, h = cv2.boundingRect(outline)
        if min(w, h) < 3 or text_map[y : y + h, x : x + w].max() < _SURE:
            continue
        (centre_x, centre_y), (length, thickness), angle = cv2.minAreaRect(outline)
        if abs(angle := (angle + 90) % 180 - 90) > 45:
            length, thickness, angle = thickness, length, angle - math.copysign(90, angle)
        slanted = abs(angle) > 1 and length > 4 * thickness and h > 1.5 * (thickness + 1)
        if not slanted:
            length, thickness = w, h
        grow = round(0.8 * (length + 1) * (thickness + 1) / (length + thickness + 2))
        yield _Mark((x, y, w, h), grow, ((centre_x, centre_y), length, thickness, angle) if slanted else None)


def _start_of(mark: _Mark) -> tuple[Box, float]:
    """Where to trace from, and how tall the line may be. A small mark may be a sliver of one character."""
    x, y, w, h = mark.core
    if w > 4 * h:
        return mark.core, 1.2 * (h + 2 * mark.grow)
    return (max(0, x - h // 2), y, w + h, h), 1.4 * (h + 2 * mark.grow)


def _place(pixels: Pixels, inner: Box, margin: int) -> Place:
    x, y, w, h = inner
    left, top = max(0, x - margin), max(0, y - margin)
    crop = pixels[top : y + h + margin, left : x + w + margin]
    return Place((left, top, crop.shape[1], crop.shape[0]), None, crop)


def _levelled(pixels: Pixels, mark: _Mark) -> Place:
    """A slanted line, as on a photographed card, turned level for reading."""
    assert mark.slant
    centre, length, thickness, angle = mark.slant
    size = (round(length) + 2 * mark.grow, round(thickness) + 2 * mark.grow)
    turn = np.asarray(cv2.getRotationMatrix2D(centre, angle, 1), np.float64)
    turn[:, 2] += (size[0] / 2 - centre[0], size[1] / 2 - centre[1])
    crop = cv2.warpAffine(pixels, turn, size, borderMode=cv2.BORDER_REPLICATE)
    return _place(pixels, mark.core, mark.grow)._replace(crop=np.asarray(crop, np.uint8))


def _trace(grey: Pixels, core: Box, tallest: float) -> list[Box]:
    """The ink of each line that passes through `core`; none if no blank rows set the lines apart."""
    x, y, w, h = core
    top = max(0, y - math.ceil(tallest))
    strip = grey[top : y + h + math.ceil(tallest)]
    near = grey[max(0, y - h) : y + 2 * h, x : x + w]
    paper = int(np.bincount(near.ravel()).argmax())
    distance = cv2.absdiff(strip, np.array([paper], np.float64))
    strongest = int(distance[y - top : y - top + h, x : x + w].max())
    ink, tinted = distance > min(max(strongest // 4, 16), 48), distance > 8

    def rows(left: int, right: int) -> list[tuple[int, int]]:
        # A table's border runs on above the text or below it, and in the first and last rows not both.
        upwards = tinted[max(0, y - top - h) : y - top + h + h // 3, left:right].all(axis=0)
        borders = upwards | tinted[max(0, y - top - h // 3) : y - top + 2 * h, left:right].all(axis=0)
        counts = np.count_nonzero(ink[:, left:right][:, ~borders], axis=1)
        runs = _runs(counts > 0)
        return [part for run in runs for part in _parted(counts, *run)] if right - left > 4 * h else runs

    lines = []
    for upper, lower in rows(x, x + w):
        height = lower - upper
        if min(lower, y - top + h) - max(upper, y - top) < min(height, h) / 2 or height < 5:
            continue
        if height > tallest or not (columns := _columns(ink, tinted, upper, lower, x, x + w)):
            return []
        for left, right in columns:
            # The rest of the line may have taller letters, or this cell shorter ones.
            own = [(a, b) for a, b in rows(left, right) if min(b, lower) - max(a, upper) > 2]
            a, b = (own[0][0], own[-1][1]) if own else (upper, lower)
            if b - a > 1.7 * height:
                a, b = upper, lower
            if b - a >= 5:
                lines.append((left, top + a, right - left, b - a))
    return lines


def _columns(
    ink: NDArray[np.bool_], tinted: NDArray[np.bool_], upper: int, lower: int, start: int, end: int
) -> list[tuple[int, int]]:
    """The stretches of a row of ink that meet `start:end`, each ending at a border or a wide gap."""
    height = lower - upper
    beyond = max(2, height // 4)
    borders = np.asarray(tinted[max(0, upper - beyond) : lower + beyond].all(axis=0))
    # An underscore lies below the rest and joins it, unlike a rule or the top of the next line.
    under = ink[lower : lower + beyond]
    underscores = under[under[:, start:end].mean(axis=1) < 0.8].any(axis=0)
    underscores &= ~ink[lower + beyond : lower + height].any(axis=0)
    inked = np.flatnonzero((ink[upper:lower].any(axis=0) | underscores) & ~borders)
    on_gradient = borders[start:end].sum() > max(height, 0.05 * (end - start))
    if on_gradient or not len(inked):
        return []
    # Where the network saw one line, it takes a wider gap to make two.
    widest = np.where((inked[:-1] >= start) & (inked[1:] < end), 2 * height, 0.95 * height)
    cuts = np.flatnonzero((np.diff(inked) > widest) | (np.diff(np.cumsum(borders)[inked]) > 0))
    stretches = zip(inked[np.append(0, cuts + 1)], inked[np.append(cuts, -1)] + 1, strict=True)
    return [(int(left), int(right)) for left, right in stretches if left < end and right > start]


def _parted(counts: NDArray[np.intp], upper: int, lower: int) -> list[tuple[int, int]]:
    """In a tight terminal one line's tails touch the next, but the rows between still hold little ink."""
    if lower - upper >= 16:
        run = counts[upper:lower]
        sides = np.minimum(np.maximum.accumulate(run), np.maximum.accumulate(run[::-1])[::-1])
        depths = (run / sides)[7:-7]
        if depths.min() < 0.15:
            cut = upper + 7 + int(depths.argmin())
            return [*_parted(counts, upper, cut), *_parted(counts, cut, lower)]
    return [(upper, lower)]


def _runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    return [run.span() for run in re.finditer(rb"[^\0]+", flags.tobytes())]
