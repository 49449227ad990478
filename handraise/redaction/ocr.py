"""Reads the text on a screen.

The picture is searched tile by tile at its own resolution, so small print on a 4K screen is kept and
memory stays flat. Results are remembered by the pixels of each tile and line, so a second capture
costs only what changed, and reads the same as it would have in a fresh process.
"""

import math
import os
import threading

import cv2
import numpy as np
from PIL import Image

from handraise.redaction import models
from handraise.redaction.lines import TextLine
from handraise.redaction.memory import Memory
from handraise.redaction.models import Pixels, Reading
from handraise.redaction.places import Place, find_places

__all__ = ["TextLine", "forget", "read_text"]

_TILE_WIDTH, _TILE_HEIGHT = 288, 160
_MARGIN = 16  # of the neighbouring tiles, seen for context
_FAINTEST = 12  # the least step in brightness that can be a stroke
_WIDE_GAP = 1.1  # line heights between the centres of two characters
_THREADS = min(4, os.cpu_count() or 1)


_lock = threading.Lock()
_tiles = Memory[Pixels](1200, _THREADS)
_readings = Memory[Reading](10_000, _THREADS)


def read_text(image: Image.Image) -> list[TextLine]:
    """Every line of text, from top to bottom. Needs the `ocr` extra."""
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    corners = _corners(grey)
    with _lock:
        networks = models.load()
        places = find_places(pixels, grey, corners, _text_map(pixels, corners, networks))
        readings = _readings.map(networks.read, [place.crop for place in places])
    lines = [
        _line(place, reading)
        for place, reading in zip(places, readings, strict=True)
        if _is_text(place, reading)
    ]
    return sorted(lines, key=lambda line: (line.box[1], line.box[0]))


def forget() -> None:
    """Drops what was read so far from memory."""
    with _lock:
        _tiles.results.clear()
        _readings.results.clear()


def _text_map(pixels: Pixels, corners: Pixels, networks: models.Models) -> Pixels:
    height, width = pixels.shape[:2]
    padded = np.asarray(
        cv2.copyMakeBorder(pixels, *(_MARGIN, _MARGIN + 32) * 2, cv2.BORDER_REPLICATE), np.uint8
    )
    strokes = cv2.dilate(corners, np.ones((9, 33), np.uint8))
    areas = []
    for top in range(0, height, _TILE_HEIGHT):
        for left in range(0, width, _TILE_WIDTH):
            # Most of a screen is blank, and the network's time goes by area.
            x, y, w, h = cv2.boundingRect(strokes[top : top + _TILE_HEIGHT, left : left + _TILE_WIDTH])
            if w:
                areas.append((left + x, top + y, w, h))
    crops = [padded[y : y + _with_margins(h), x : x + _with_margins(w)] for x, y, w, h in areas]
    whole = np.zeros((height, width), np.uint8)
    for (x, y, w, h), tile in zip(areas, _tiles.map(networks.text_map, crops), strict=True):
        whole[y : y + h, x : x + w] = tile[_MARGIN : _MARGIN + h, _MARGIN : _MARGIN + w]
    return whole


def _with_margins(side: int) -> int:
    return math.ceil((side + 2 * _MARGIN) / 32) * 32


def _corners(grey: Pixels) -> Pixels:
    """1 where brightness changes both across and down, as in any letter and in no straight border."""
    change = cv2.convertScaleAbs(cv2.Sobel(grey, cv2.CV_16S, 1, 1))
    return np.asarray(change > _FAINTEST).view(np.uint8)


def _is_text(place: Place, reading: Reading) -> bool:
    if place.marked:
        return bool(reading.text.strip())
    return reading.score > 0.6 and any(map(str.isalnum, reading.text))


def _line(place: Place, reading: Reading) -> TextLine:
    box, text = place.box, reading.text.strip()
    skipped = reading.text.find(text)
    centres = [box[0] + box[2] * share for share in reading.centres[skipped : skipped + len(text)]]
    # The network may read two table cells without a space, which makes an amount the start of an address.
    for index in range(len(text) - 1, 0, -1):
        before, after = centres[index - 1 : index + 1]
        if after - before > _WIDE_GAP * box[3] and " " not in text[index - 1 : index + 1]:
            text = f"{text[:index]} {text[index:]}"
            centres.insert(index, (before + after) / 2)
    return TextLine(text, box, reading.score, tuple(centres), place.ink)
