"""What was already moving before a question, such as a timer. It may go on moving while a person decides."""

import time
from collections.abc import Sequence
from functools import cache, reduce

from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.guarding import pixels
from handraise.agent_runtime.guarding.figures import is_tick
from handraise.agent_runtime.guarding.model import (
    Element,
    Screen,
    Window,
    center,
    overlap,
    smallest_at,
    union,
)
from handraise.model.request import Box

_BEAT = 1.25  # seconds in which a timer ticks at least once
_APART = 0.7  # seconds: what changes for less long is a transition, or a value that has just arrived


class Motion:
    def __init__(self, desktop: Desktop, since: Screen, window: Window) -> None:
        self._desktop, self._window = desktop, window
        spots = _moving(desktop, since, window.box)
        tree = desktop.elements(window, ocr=False) if spots else []
        read = cache(self._read)
        # Only a timer's last digit was seen to move, but the others will follow.
        self._moving = [(spot, _text_at(tree, spot) or _text_at(read(), spot)) for spot in spots]

    def excused(self, tree: list[Element], highlight: Sequence[Box]) -> list[Box]:
        """The places that may differ now."""
        places, read = [], cache(self._read)
        for spot, old in self._moving:
            new = old and _text_at(read() if old.source == "ocr" else tree, spot)
            if old is None:
                places.append(spot)
            elif new and is_tick(old.label, new.label):
                places.append(union(spot, union(old.box, new.box)))
        return [each for each in places if not any(overlap(each, box) for box in highlight)]

    def _read(self) -> list[Element]:
        return self._desktop.elements(self._window, ocr=True) if self._desktop.can_read_pixels else []


def _text_at(elements: list[Element], spot: Box) -> Element | None:
    parents = {each.parent for each in elements}
    texts = [each for each in elements if each.id not in parents and any(map(str.isdigit, each.label))]
    return smallest_at(texts, center(spot))


def _moving(desktop: Desktop, since: Screen, within: Box) -> list[Box]:
    """Watches for one beat, and for a second one if anything changed in the first."""
    seen: list[tuple[Box, float]] = []
    earlier = since
    while not seen or (earlier.at - since.at).total_seconds() < seen[0][1] + _BEAT:
        time.sleep(0.15)
        screen = desktop.capture()
        age = (screen.at - since.at).total_seconds()
        seen += [(spot, age) for spot in pixels.spots(earlier, screen, within)]
        earlier = screen
        if not seen and age > _BEAT:
            break
    moving = set()
    for spot, _ in seen:
        again = [(other, age) for other, age in seen if overlap(spot, other)]
        if again[-1][1] - again[0][1] >= _APART:
            moving.add(reduce(union, (other for other, _ in again)))
    return list(moving)
