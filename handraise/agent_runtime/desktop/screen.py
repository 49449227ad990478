"""The half of a desktop that only looks."""

import importlib.util
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Self

import mss
from msgspec.structs import replace
from PIL import Image, ImageChops

from handraise.agent_runtime.desktop.systems import open_system
from handraise.agent_runtime.guarding import pixels
from handraise.agent_runtime.guarding.errors import ElementNotFound, GuiError
from handraise.agent_runtime.guarding.model import (
    CONTROLS,
    LAYERS,
    Element,
    Point,
    Screen,
    Target,
    Window,
    around,
    center,
    contains,
    fold,
    overlap,
    require_box,
    smallest_at,
    topmost,
)
from handraise.agent_runtime.guarding.runner import until
from handraise.model.request import Box
from handraise.util.distribution import how_to_add

_REMEMBERED_IDS = 20_000


class ScreenReader:
    def __init__(self, allow: Sequence[str], *, monitor: int, patience: float, ocr: bool | None) -> None:
        self.allow = [allow] if isinstance(allow, str) else list(allow)
        self.patience = patience
        self._lock = threading.RLock()
        self._system = open_system()
        self._monitor = monitor
        self._ocr = ocr
        self._listed: dict[str, Element] = {}
        self._with_tree: set[int] = set()
        self._area: Box = (0, 0, 0, 0)  # what a screenshot covers, in the system's coordinates
        self._ratio = 1.0  # screenshot pixels for each of those
        try:
            self.capture()
        except GuiError:
            self.close()
            raise

    def close(self) -> None:
        self._system.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def can_read_pixels(self) -> bool:
        return self._ocr is not False and _has_ocr()

    def allows(self, window: Window) -> bool:
        names = {name.casefold().removesuffix(".exe") for name in self.allow}
        return not window.is_overlay and bool(names & {"*", window.app.casefold()})

    def capture(self) -> Screen:
        """The allowed windows as they are now, lossless and not redacted. All else is grey."""
        with self._lock, mss.MSS() as camera:
            if not 0 <= self._monitor < len(camera.monitors):
                raise GuiError(
                    f"There is no monitor {self._monitor}. Use 1 to {len(camera.monitors) - 1}, or 0 for all."
                )
            monitor = camera.monitors[self._monitor]
            before = self._system.windows()
            at, shot = datetime.now(UTC), camera.grab(monitor)
            self._area = monitor["left"], monitor["top"], monitor["width"], monitor["height"]
            self._ratio = shot.width / monitor["width"]
            image = Image.frombytes("RGB", shot.size, bytes(shot.raw), "raw", "BGRX")
            after = self._system.windows()  # one may have opened or moved during the grab
            if "*" not in self.allow:
                foreign = (self._foreign(stack, image.size) for stack in (before, after))
                image.paste("gray", mask=ImageChops.lighter(*foreign))
            # The overlay shows other requests, which are not this agent's to see or pass on.
            hidden = tuple({self._box(each.box) for each in before + after if each.is_overlay})
            for x, y, width, height in hidden:
                image.paste("gray", (x, y, x + width, y + height))
            return Screen(image, at, self._system.scale(), self.foreground(), hidden)

    def settle(self) -> Screen:
        """A capture once the foreground window has stopped changing, or after two seconds if it does not."""
        deadline, screen = time.monotonic() + 2, self.capture()
        while time.monotonic() < deadline:
            time.sleep(0.15)
            earlier, screen = screen, self.capture()
            box = screen.window.box if screen.window else (0, 0, *screen.resolution)
            if earlier.window == screen.window and pixels.is_still(earlier, screen, box):
                break
        return screen

    def windows(self) -> list[Window]:
        """The visible windows, topmost first."""
        with self._lock:
            return [self._placed(each) for each in self._system.windows() if not each.is_overlay]

    def applications(self) -> list[str]:
        """Those with a visible window, named as the allow-list wants them."""
        return sorted({window.app for window in self.windows() if window.app})

    def foreground(self) -> Window | None:
        with self._lock:
            window = self._system.foreground()
        return window and self._placed(window)

    def window_at(self, point: Point) -> Window | None:
        with self._lock:
            window = self._system.window_at(self._native(point))
        return window and self._placed(window)

    def elements(self, window: Window | None = None, *, ocr: bool | None = None) -> list[Element]:
        """What is visible in a window, by default the foreground one. A parent comes before its children.

        OCR is used where the window has no accessibility tree; `ocr` forces or forbids it.
        """
        window = window or self.foreground() or next(iter(self.windows()), None)
        if window is None or not self.allows(window):
            return []
        ocr = self._ocr if ocr is None else ocr
        found = [] if ocr else self._accessible(window)
        if ocr is None and not found and window.id in self._with_tree:
            # Between two pages a browser's tree is empty for a moment.
            found = until(lambda: self._accessible(window), min(3, self.patience))
        if found:
            self._with_tree.add(window.id)
        elif ocr is not False:
            found = self._read(window)
        with self._lock:
            if len(self._listed) > _REMEMBERED_IDS:
                self._listed.clear()
            self._listed.update({each.id: each for each in found})
        return found

    def find_all(self, label: str = "", *, role: str | None = None, exact: bool = True) -> list[Element]:
        """The foreground window's elements with this label, ignoring case and spaces."""
        wanted = fold(label)
        return [
            each
            for each in self.elements()
            if (fold(each.label) == wanted if exact and wanted else wanted in fold(each.label))
            and (role is None or each.role == role or (wanted and each.source == "ocr"))  # OCR has no roles
        ]

    def find(self, label: str = "", *, role: str | None = None, exact: bool = True) -> Element:
        """The one element that fits. It waits up to `patience` for one to appear."""
        found = until(lambda: self.find_all(label, role=role, exact=exact), self.patience)
        # A field and its caption share a label.
        found = [each for each in found if each.role != "text"] or found
        if len(found) == 1:
            return found[0]
        if found:
            raise ElementNotFound(
                f"{len(found)} elements fit {label!r}. Give a role, or let a person pick from find_all()."
            )
        raise ElementNotFound(f"No {role or 'element'} in the foreground window is labelled {label!r}.")

    def wait_for(self, text: str) -> Element | None:
        """An element that contains `text`, as soon as there is one; None once `patience` is up."""
        return next(iter(until(lambda: self.find_all(text, exact=False), self.patience)), None)

    def locate(self, target: Target) -> Element:
        """The target as it is now. A point or a box becomes an element without a label."""
        return self._locate(target)[0]

    def element_at(self, point: Point) -> Element | None:
        """What the application itself, or else OCR, says is topmost there. In doubt it has no role."""
        window = self.window_at(point)
        return topmost(self.elements(window, ocr=None if _has_ocr() else False) if window else [], point)

    def resolve(self, target: Target) -> Element:
        """What a click on the target would reach, in its application's words wherever that can be asked."""
        element, around = self._locate(target)
        there = topmost(around, element.center) if around else self.element_at(element.center)
        if there is None or (around and there.role not in {*CONTROLS, *LAYERS, ""}):
            return element
        # A click in the middle of a canvas or a slider is not the click that was meant.
        return replace(there, box=element.box, score=element.score)

    def _locate(self, target: Target) -> tuple[Element, list[Element]]:
        """With the elements of its window, where those had to be read."""
        if isinstance(target, str):
            if target not in self._listed:
                raise ElementNotFound(f"There is no element with the id {target!r}. List the elements again.")
            target = self._listed[target]
        if not isinstance(target, Element):
            target = Element(label="", box=self._as_box(target))
        if not contains(self._box(self._area), target.center):
            width, height = self._box(self._area)[2:]
            raise GuiError(f"{target.center} is outside the screen, which is {width} x {height} pixels.")
        if target.source == "agent":
            return target, []
        now = self.elements(self.window_at(target.center), ocr=target.source == "ocr")
        same = [each for each in now if (each.role, each.label) == (target.role, target.label)]
        if (element := smallest_at(same, target.center)) is None:
            raise ElementNotFound(
                f"{target.mention} is no longer at {target.center}. List the elements again."
            )
        return element, now

    def focused(self, window: Window | None = None) -> Element | None:
        elements = reversed(self.elements(window, ocr=False))
        return next((each for each in elements if each.focused and each.role != "document"), None)

    def _as_box(self, place: Point | Box) -> Box:
        if len(place) == 2:
            with self._lock:
                return around((round(place[0]), round(place[1])), self._system.scale())
        return require_box(place)

    def _accessible(self, window: Window) -> list[Element]:
        with self._lock:
            native = next((each for each in self._system.windows() if each.id == window.id), None)
            tree = self._system.elements(native) if native and self.allows(native) else []
        placed: dict[str | None, Element] = {}
        for each in tree:
            if box := overlap(self._box(each.box), self._box(self._area)):
                parent = placed.get(each.parent)
                placed[each.id] = replace(each, box=box, parent=parent and parent.id)
        return list(placed.values())

    def _read(self, window: Window) -> list[Element]:
        if not _has_ocr():
            raise GuiError(
                "This window has no accessibility tree, and reading its pixels needs OCR."
                f" {how_to_add('ocr')}"
            )
        from handraise.redaction.ocr import read_text

        screen = self.capture()
        area = overlap(window.box, (0, 0, *screen.resolution))
        if area is None:
            return []
        found = []
        for line in read_text(screen.crop(area)):
            box = (area[0] + line.box[0], area[1] + line.box[1], line.box[2], line.box[3])
            if (top := self.window_at(center(box))) and top.id == window.id:
                found.append(Element(label=line.text, box=box, role="text", score=line.score, source="ocr"))
        return found

    def _placed(self, window: Window) -> Window:
        """A window that is not allowed is known by its application alone."""
        title = window.title if self.allows(window) or window.is_overlay else ""
        return replace(
            window, title=title, box=self._box(window.box), frame=window.frame and self._box(window.frame)
        )

    def _foreign(self, stack: list[Window], size: tuple[int, int]) -> Image.Image:
        """White wherever no allowed window is in sight."""
        mask = Image.new("1", size, 1)
        for window in reversed(stack):
            x, y, width, height = self._box(window.frame or window.box)
            mask.paste(int(not self.allows(window)), (x, y, x + width, y + height))
        return mask

    def _box(self, native: Box) -> Box:
        x, y = self._point(native[:2])
        return x, y, round(native[2] * self._ratio), round(native[3] * self._ratio)

    def _point(self, native: Point) -> Point:
        return round((native[0] - self._area[0]) * self._ratio), round(
            (native[1] - self._area[1]) * self._ratio
        )

    def _native(self, point: Point) -> Point:
        return self._area[0] + round(point[0] / self._ratio), self._area[1] + round(point[1] / self._ratio)


def _has_ocr() -> bool:
    return importlib.util.find_spec("rapidocr") is not None
