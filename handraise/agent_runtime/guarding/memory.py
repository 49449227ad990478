"""Elements that people have identified. This settles what an element is, never what may be done with it."""

import hashlib
import io
import re
import time
from pathlib import Path

import msgspec
from msgspec import Struct
from PIL import Image

from handraise.agent_runtime.guarding import pixels
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.model import Element, Screen, Window, fold, overlap
from handraise.model.images import to_png
from handraise.model.request import Box
from handraise.util.files import write_whole

FORMAT = 1
_TOLERANCE = 16  # far stricter than the check before acting: a miss here only costs a question


class Look(Struct, frozen=True):
    """How one element looked when a person said whether it was the one that the agent sought."""

    format: int
    place: str
    sought: str
    fits: bool
    label: str  # what it is; empty where the person only pointed elsewhere
    facts: str  # what its application said of it
    png: bytes
    by: list[str]
    at: float


class ElementMemory:
    """A folder with a file for each look, which several agents may share. It holds unredacted crops."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def remember(
        self, screen: Screen, window: Window, element: Element, *, sought: str, label: str, by: list[str]
    ) -> None:
        box = overlap(element.box, (0, 0, *screen.resolution))
        if box is None:
            return
        place, png, fits = _place(window), to_png(screen.crop(box)), fold(label) == fold(sought)
        look = Look(FORMAT, place, sought, fits, label, _facts(element), png, by, time.time())
        path = self.folder / f"{_prefix(place, sought)}-{hashlib.sha256(png).hexdigest()[:16]}.json"
        write_whole(path, msgspec.json.encode(look))

    def recognise(self, screen: Screen, window: Window, element: Element, sought: str) -> Look | None:
        """The latest answer about an element that looked exactly like this one, in this kind of window."""
        x, y, width, height = element.box
        near = (x - 4, y - 4, width + 8, height + 8)
        for look in self._looks(f"{_prefix(_place(window), sought)}-*.json"):
            patch = _patch(look)
            if (
                look.facts == _facts(element)
                and abs(patch.width - width) <= 6
                and abs(patch.height - height) <= 6
                and pixels.places(screen, patch, near, _TOLERANCE)
            ):
                return look
        return None

    def search(self, screen: Screen, window: Window, sought: str) -> list[Box]:
        """The places in the window that look exactly like an element known to be `sought`."""
        found: list[Box] = []
        for look in self._looks(f"{_prefix(_place(window), sought)}-*.json"):
            for box in pixels.places(screen, _patch(look), window.box, _TOLERANCE) if look.fits else []:
                if not any(overlap(box, other) for other in found):
                    found.append(box)
        return found

    def forget(self, label: str) -> int:
        """Drop what is known about elements sought as `label`, and say how many looks that was."""
        paths = [path for path in self.folder.glob("*-*.json") if fold(_load(path).sought) == fold(label)]
        for path in paths:
            path.unlink()
        return len(paths)

    def _looks(self, pattern: str) -> list[Look]:
        return sorted(map(_load, self.folder.glob(pattern)), key=lambda look: -look.at)


def _load(path: Path) -> Look:
    try:
        look = msgspec.json.decode(path.read_bytes(), type=Look)
    except msgspec.DecodeError as error:
        raise GuiError(f"{path} is damaged ({error}). Delete it, and its element is asked about.") from None
    if look.format > FORMAT:
        raise GuiError(f"{path} was written by a newer Handraise. Upgrade, or use another folder.")
    return look


def _patch(look: Look) -> Image.Image:
    return Image.open(io.BytesIO(look.png)).convert("RGB")


def _place(window: Window) -> str:
    """Order 8812 and order 8813 are the same page."""
    return f"{window.app}: " + re.sub(r"\d+", "#", window.title)


def _prefix(place: str, sought: str) -> str:
    return hashlib.sha256(repr((place, fold(sought))).encode()).hexdigest()[:16]


def _facts(element: Element) -> str:
    # OCR reads equal pixels equally, so it adds nothing. An application knows what pixels may not show.
    if element.source not in ("accessibility", "dom"):
        return ""
    return f"{element.role} {element.label!r} enabled={element.enabled} checked={element.checked}"
