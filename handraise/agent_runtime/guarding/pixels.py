"""Whether two pictures show the same thing.

Hashes and template scores miss 10000 → 12000, and OCR misses a disabled button, so pixels are compared.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ImageChops
from PIL.Image import Image

from handraise.agent_runtime.guarding.model import Point, Screen, overlap
from handraise.model.request import Box

TOLERANCE = 48  # per colour channel: above a hover tint, below a change of text or state
_OVER_TOLERANCE = [255 * (level > TOLERANCE) for level in range(256)] * 3
_SHIFTS = sorted(((x, y) for x in range(-3, 4) for y in range(-3, 4)), key=lambda s: abs(s[0]) + abs(s[1]))


def alignment(before: Screen, after: Screen, box: Box, ignore: Sequence[Box] = ()) -> Point | None:
    """How far, up to 3 pixels, the content of `box` has moved; None if it has changed."""
    visible = overlap(box, (0, 0, *before.resolution))
    if visible is None or before.resolution != after.resolution:
        return None
    masks = (*ignore, *before.hidden)
    spot = _changed(before, after, visible, (0, 0), masks)
    if spot is None:
        return 0, 0
    # A strip of the change rules out most shifts, at a fraction of the cost of the whole box.
    strip = (spot[0], spot[1], spot[2], min(spot[3], 40))
    for shift in _SHIFTS[1:]:
        if not any(_changed(before, after, each, shift, masks) for each in (strip, visible)):
            return shift
    return None


def is_still(before: Screen, after: Screen, box: Box) -> bool:
    """Whether nothing but a caret differs."""
    return _changed(before, after, box, (0, 0), ()) is None


def spots(before: Screen, after: Screen, within: Box) -> list[Box]:
    """The separate places that differ, carets aside."""
    x, y = within[:2]
    differs = np.asarray(_difference(before.crop(within), after.crop(within))) > 0
    found = [
        (x + left, y + top + first, right - left, last - first)
        for top, bottom in _runs(differs.any(axis=1))
        for left, right in _runs(differs[top:bottom].any(axis=0))
        for first, last in _runs(differs[top:bottom, left:right].any(axis=1))
    ]
    return [box for box in found if not _is_caret(before.crop(box), after.crop(box), before.scale)]


def _runs(marks: ArrayLike) -> list[tuple[int, int]]:
    """Each run's start and end. A gap of a few pixels ends none."""
    at = np.flatnonzero(marks)
    return [
        (int(run[0]), int(run[-1]) + 1)
        for run in np.split(at, np.flatnonzero(np.diff(at) > 4) + 1)
        if run.size
    ]


def _difference(old: Image, new: Image) -> Image:
    return ImageChops.difference(old, new).point(_OVER_TOLERANCE).convert("L")


def _changed(before: Screen, after: Screen, box: Box, shift: Point, masks: Sequence[Box]) -> Box | None:
    """The bounds of what differs, unless that is nothing or a caret."""
    x, y, width, height = box
    old, new = before.crop(box), after.crop((x + shift[0], y + shift[1], width, height))
    difference = _difference(old, new)
    for left, top, across, down in masks:
        difference.paste(0, (left - x, top - y, left - x + across, top - y + down))
    spot = difference.getbbox()
    if spot is None or _is_caret(old.crop(spot), new.crop(spot), before.scale):
        return None
    return x + spot[0], y + spot[1], spot[2] - spot[0], spot[3] - spot[1]


def _is_caret(old: Image, new: Image, scale: float) -> bool:
    """A thin upright sliver, which in one of the pictures is a bar of a single colour."""
    width, height = old.size
    if width > max(2, round(2 * scale)) or not max(8, 5 * width) <= height <= 80 * scale:
        return False
    pictures = [np.asarray(each) for each in (old, new)]
    differs = (np.abs(pictures[0].astype(np.int16) - pictures[1]) > TOLERANCE).any(axis=2)
    solid = [(np.ptp(each, axis=0) <= TOLERANCE).all(axis=1) for each in pictures]
    # A caret may touch a glyph, so not all of its pixels differ.
    return bool(((differs.mean(axis=0) >= 0.5) & (solid[0] | solid[1])).any())


def places(screen: Screen, patch: Image, within: Box, tolerance: int) -> list[Box]:
    """Where inside `within` the screen shows `patch`. A featureless patch is nowhere."""
    area = overlap(within, (0, 0, *screen.resolution))
    if area is None or patch.width > area[2] or patch.height > area[3]:
        return []
    wanted: NDArray[np.int16] = np.asarray(patch, dtype=np.int16)
    picture: NDArray[np.int16] = np.asarray(screen.crop(area), dtype=np.int16)
    contrast = np.abs(wanted - np.median(wanted, axis=(0, 1))).max(axis=2)
    if contrast.max() <= 2 * tolerance:
        return []
    # The most telling pixels rule out nearly every place before any is compared in full.
    probes = [divmod(int(i), patch.width) for i in np.argsort(-contrast, axis=None)[:64]]
    y, x = probes[0]
    first = picture[y : y + area[3] - patch.height + 1, x : x + area[2] - patch.width + 1]
    tops, lefts = np.nonzero((np.abs(first - wanted[y, x]) <= tolerance).all(axis=2))
    for y, x in (*probes[1:], (0, 0), (patch.height // 2, patch.width // 2)):
        fits = (np.abs(picture[tops + y, lefts + x] - wanted[y, x]) <= tolerance).all(axis=1)
        tops, lefts = tops[fits], lefts[fits]
    return [
        (area[0] + int(left), area[1] + int(top), patch.width, patch.height)
        for top, left in zip(tops, lefts, strict=True)
        if np.abs(picture[top : top + patch.height, left : left + patch.width] - wanted).max() <= tolerance
    ]
