"""Finds QR codes and faces.

The face network sees one small square at a time, so it is shown only the photos on a screen.
"""

import functools
import itertools
import threading
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import zxingcpp
from PIL import Image

from handraise.model.request import Box
from handraise.redaction.memory import Memory
from handraise.redaction.models import Pixels

_MODEL = Path(__file__).with_name("blazeface") / "face_detection_short_range.tflite"
_FORMATS = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
_SIDE = 128
_SURE = 0.2  # a logit
_SMALLEST_PHOTO = 20
_LARGEST_AVATAR = 72
_SMALLEST_WINDOW = 160  # in a large photo; a face is found down to about a fifth of its window
_MOST_WINDOWS = 400

_lock = threading.Lock()
_faces = Memory[list[tuple[float, ...]]](2000, threads=1)


def find_qr_codes(image: Image.Image) -> list[Box]:
    """Those that are damaged too: a better reader might still manage them."""
    boxes = []
    for code in zxingcpp.read_barcodes(image, formats=_FORMATS, return_errors=True):
        at = code.position
        corners = [(each.x, each.y) for each in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)]
        x, y, width, height = cv2.boundingRect(np.array(corners, np.int32))
        boxes.append((x - 2, y - 2, width + 4, height + 4))
    return boxes


def find_avatars(image: Image.Image) -> list[Box]:
    """Small square portraits. In a row or column of them, one whose face is hard to make out counts too."""
    pixels = np.asarray(image)
    small = [
        (x, y, width, height)
        for x, y, width, height in _photos(pixels, [])
        if max(width, height) <= min(_LARGEST_AVATAR, 1.7 * min(width, height))
        and not _is_print(pixels[y : y + height, x : x + width])
    ][:_MOST_WINDOWS]
    sure = [box for box in small if _faces_in(pixels, [box])]
    return [box for box in small if any(_are_in_line(box, other) for other in sure)]


def without(image: Image.Image, boxes: list[Box]) -> Image.Image:
    """A copy with the boxes in the colour around them."""
    image = image.copy()
    for x, y, width, height in boxes:
        image.paste(image.getpixel((max(0, x - 2), max(0, y - 2))) or 0, (x, y, x + width, y + height))
    return image


def _is_print(area: Pixels) -> bool:
    """Dense letters are as varied as a photo, but the paper shows between them."""
    height, width = area.shape[:2]
    middle = area[height // 5 : -height // 5, width // 5 : -width // 5, 1]
    return bool(np.bincount(middle.ravel()).max() > 0.12 * middle.size)


def _are_in_line(box: Box, other: Box) -> bool:
    is_alike = abs(box[2] - other[2]) <= 3 and abs(box[3] - other[3]) <= 3
    return is_alike and min(abs(box[0] - other[0]), abs(box[1] - other[1])) <= 2


def find_faces(image: Image.Image, text: list[Box]) -> list[Box]:
    """`text` is where lines of text are, which are no photos."""
    pixels = np.asarray(image)
    return _faces_in(pixels, sorted(_photos(pixels, text), key=lambda box: box[2] * box[3]))


def _faces_in(pixels: Pixels, photos: list[Box]) -> list[Box]:
    # Every photo is seen whole before any is searched closely.
    levels = itertools.zip_longest(*map(_windows, photos), fillvalue=[])
    windows = [window for level in levels for each in level for window in each][:_MOST_WINDOWS]
    crops = [_square(pixels, *window) for window in windows]
    with _lock:
        found = _faces.map(_look, crops)
    boxes, scores = [], []
    for (left, top, side), faces in zip(windows, found, strict=True):
        for x, y, size, score in faces:
            # The network's box runs from the brows to the chin.
            x, y, size = left + x * side, top + y * side, size * side
            boxes.append((round(x - 0.6 * size), round(y - 0.8 * size), round(1.2 * size), round(1.4 * size)))
            scores.append(score)
    return [boxes[index] for index in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.5)]


def forget() -> None:
    with _lock:
        _faces.results.clear()


def _photos(pixels: Pixels, text: list[Box]) -> Iterator[Box]:
    """Areas in which hardly a pixel is like its neighbours. Whatever a program draws has flat parts."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    varied = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 1).view(np.uint8)
    for x, y, width, height in text:
        varied[y : y + height, x : x + width] = 0
    solid = cv2.morphologyEx(varied, cv2.MORPH_OPEN, np.ones((11, 11), np.uint8))
    joined = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    for outline in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        if max(width, height) >= _SMALLEST_PHOTO:
            yield x, y, width, height


def _windows(photo: Box) -> Iterator[list[tuple[int, int, int]]]:
    """Squares (left, top, side) that overlap by a third: first as large as the photo, then ever smaller."""
    x, y, width, height = photo
    side = round(
        1.15 * (max(width, height) if max(width, height) < 1.5 * min(width, height) else min(width, height))
    )

    def starts(start: int, length: int) -> list[int]:
        if length <= side:
            return [start + (length - side) // 2]
        count = int(1.5 * (length - side) / side) + 2
        return [round(each) for each in np.linspace(start, start + length - side, count)]

    if side < _SMALLEST_WINDOW:
        # A portrait's plain background is no part of what was found, yet the network needs the room.
        yield [(x + (width - each) // 2, y + (height - each) // 2, each) for each in (side, side * 8 // 5)]
        return
    while True:
        yield [(left, top, side) for top in starts(y, height) for left in starts(x, width)]
        if side <= 1.3 * _SMALLEST_WINDOW:
            return
        side = max(_SMALLEST_WINDOW, round(side / 2.5))


def _square(pixels: Pixels, left: int, top: int, side: int) -> Pixels:
    crop = cv2.getRectSubPix(pixels, (side, side), (left + (side - 1) / 2, top + (side - 1) / 2))
    method = cv2.INTER_AREA if side > _SIDE else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(crop, (_SIDE, _SIDE), interpolation=method), np.uint8)


def _look(square: Pixels) -> list[tuple[float, ...]]:
    """The centre, size and score of each face, in shares of the square."""
    network, anchors = _network()
    network.setInput(cv2.dnn.blobFromImage(square, 1 / 127.5, mean=(127.5,) * 3))
    shapes, scores = (each[0] for each in network.forward(["regressors", "classificators"]))
    return [
        (
            *(anchors[index] + shapes[index, :2] / _SIDE).tolist(),
            float(shapes[index, 2] / _SIDE),
            float(scores[index, 0]),
        )
        for index in np.flatnonzero(scores > _SURE)
    ]


@functools.cache
def _network() -> tuple[cv2.dnn.Net, np.ndarray]:
    """With the place that each of its 896 answers is relative to."""
    anchors = [
        ((x + 0.5) / cells, (y + 0.5) / cells)
        for cells, each in ((16, 2), (8, 6))
        for y, x, _ in itertools.product(range(cells), range(cells), range(each))
    ]
    return cv2.dnn.readNetFromTFLite(np.frombuffer(_MODEL.read_bytes(), np.uint8)), np.array(anchors)
