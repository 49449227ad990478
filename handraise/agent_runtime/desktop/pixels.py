"""Whether two pictures show the same thing.

Hashes and template scores miss 10000 → 12000, and OCR misses a disabled button, so pixels are compared.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import ImageChops
from PIL.Image import Image

from handraise.agent_runtime.desktop.model import Point, Screen, overlap
from handraise.core.request import Box

TOLERANCE = 48  # per colour channel: above a hover tint, below a change of text or state
_SHIFTS = sorted(((x, y) for x in range(-3, 4) for y in range(-3, 4)), key=lambda s: abs(s[0]) + abs(s[1]))


def alignment(before: Screen, after: Screen, box: Box, ignore: Sequence[Box] = ()) -> Point | None:
    """How far, up to 3 pixels, the content of `box` has moved; None if it has changed."""
    visible = overlap(box, (0, 0, *before.resolution))
    if visible is None or before.resolution != after.resolution:
        return None
    x, y, width, height = visible
    old = before.crop(visible)
    for dx, dy in _SHIFTS:
        new = after.crop((x + dx, y + dy, width, height))
        difference = _difference(old, new, TOLERANCE)
        for left, top, across, down in (*ignore, *before.hidden):
            difference.paste(0, (left - x, top - y, left - x + across, top - y + down))
        spot = difference.getbbox()
        if spot is None or _is_caret(old.crop(spot), new.crop(spot), before.scale):
            return dx, dy
    return None


def is_still(before: Screen, after: Screen, box: Box) -> bool:
    """Whether nothing but a caret differs. Much quicker than `alignment` when something does."""
    old, new = before.crop(box), after.crop(box)
    spot = _difference(old, new, TOLERANCE).getbbox()
    return spot is None or _is_caret(old.crop(spot), new.crop(spot), before.scale)


def _difference(old: Image, new: Image, tolerance: int) -> Image:
    over = ImageChops.difference(old, new).point(([0] * (tolerance + 1) + [255] * (255 - tolerance)) * 3)
    return over.convert("L")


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
