"""The two networks that come with rapidocr: one finds where text is, the other reads a line."""

import functools
import os
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

_LINE_HEIGHT = 48
_WINDOW = 60  # line heights


class Reading(NamedTuple):
    text: str
    centres: tuple[float, ...]  # of each character, as a share of the line's width
    score: float


class _Character(NamedTuple):
    text: str
    x: float
    score: float


class Models:
    def __init__(self) -> None:
        # onnxruntime reports usage to its maker unless this is set before it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from rapidocr import RapidOCR

        engine = RapidOCR(
            params={
                "Global.log_level": "error",
                "Det.limit_side_len": 32,
                # Tiles and lines are small, so a thread for each beats several threads on one.
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
            }
        )
        # Each network loads on its first use.
        blank = np.zeros((32, 32, 3), np.uint8)
        engine(blank, use_det=False, use_cls=False, use_rec=True)
        engine(blank, use_det=True, use_cls=False, use_rec=False)
        self._detect = engine.text_det.session
        self._recognize = engine.text_rec.session
        self._alphabet: list[str] = engine.text_rec.postprocess_op.character

    def text_map(self, tile: Pixels) -> Pixels:
        """How likely each pixel is in the core of a line, from 0 to 255. Sides are multiples of 32."""
        likelihood: Pixels = (self._detect(_tensor(tile))[0, 0] * 255).astype(np.uint8)
        return likelihood

    def read(self, line: Pixels) -> Reading:
        height, width = line.shape[:2]
        characters: list[_Character] = []
        done = 0.0
        # Memory grows with a line's length, so a very long one is read in overlapping windows.
        while True:
            left = max(0, round(done) - 2 * height)
            right = min(width, left + _WINDOW * height)
            seen = [each._replace(x=each.x + left) for each in self._characters(line[:, left:right])]
            seen = [each for each in seen if each.x > done]
            if right == width:
                characters += seen
                break
            sure = [each for each in seen if each.x < right - 2 * height]
            characters += sure
            done = (sure[-1].x + seen[len(sure)].x) / 2 if sure and sure != seen else 0
            done = max(done, right - 3 * height)
        return Reading(
            "".join(each.text for each in characters),
            tuple(each.x / width for each in characters),
            sum(each.score for each in characters) / max(1, len(characters)),
        )

    def _characters(self, line: Pixels) -> list[_Character]:
        height, width = line.shape[:2]
        steps = max(2, round(width * _LINE_HEIGHT / height / 8))
        scaled = cv2.resize(line, (steps * 8, _LINE_HEIGHT), interpolation=cv2.INTER_CUBIC)
        odds = self._recognize(_tensor(np.asarray(scaled, np.uint8)))[0]
        best = odds.argmax(axis=1)
        # The network names a character, or 0 for none, at each step; a run of steps is one character.
        starts = np.flatnonzero(np.diff(best, prepend=-1)).tolist()
        return [
            _Character(self._alphabet[best[a]][0], (a + b) / 2 / len(best) * width, float(odds[a, best[a]]))
            for a, b in zip(starts, [*starts[1:], len(best)], strict=True)
            if best[a]
        ]


def _tensor(rgb: Pixels) -> NDArray[np.float32]:
    return (
        np.ascontiguousarray(rgb[None, :, :, ::-1].transpose(0, 3, 1, 2), np.float32) / np.float32(127.5) - 1
    )


@functools.cache
def load() -> Models:
    return Models()
