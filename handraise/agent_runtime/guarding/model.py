"""What is on a screen. Every coordinate is a pixel of the screenshot, whatever the display's scale."""

import hashlib
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import force_setattr, replace
from PIL.Image import Image

from handraise.agent_runtime.guarding.errors import GuiError
from handraise.model.request import Box, whole_box
from handraise.privacy.secret_values import is_secret_field

Point = tuple[int, int]

CONTROLS = {"button", "link", "textbox", "password", "checkbox", "radio", "combobox", "menuitem", "tab"}
LAYERS = {"dialog", "menu"}  # these lie over whatever else is in their place

# The overlay's window class. It holds a person's buttons, so no allow-list lets an agent touch it.
OVERLAY_APP = "handraise-overlay"


class Window(Struct, frozen=True):
    id: int
    app: str
    title: str
    box: Box
    pid: int | None = None
    frame: Box | None = None  # all that it hides, title bar and all, where that is not `box`

    @property
    def is_overlay(self) -> bool:
        return OVERLAY_APP in (self.app.casefold(), self.title)


class Element(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A control or a piece of text. `Element(label=..., box=...)` describes one that your own model found."""

    label: str
    box: Box
    role: str = ""
    value: str | None = None
    enabled: bool = True
    read_only: bool = False
    checked: bool = False
    focused: bool = False
    score: float | None = None
    source: Literal["accessibility", "ocr", "dom", "agent"] = "agent"
    parent: str | None = None  # the id of the element that holds it

    def __post_init__(self) -> None:
        force_setattr(self, "box", whole_box(self.box))

    @property
    def id(self) -> str:
        """The same for as long as the element keeps its role, label and place."""
        return "e" + hashlib.sha256(repr((self.role, self.label, self.box)).encode()).hexdigest()[:7]

    @property
    def is_secret(self) -> bool:
        """Whether it says that what is typed into it is a secret."""
        return self.role == "password" or is_secret_field(self.label)

    @property
    def mention(self) -> str:
        """How a message refers to it. Many controls have no label."""
        return repr(self.label) if self.label else f"the {self.role or 'element'} at {self.center}"

    def refuses(self, gesture: str) -> str | None:
        """Why nobody need be asked about doing that to it."""
        if not self.enabled:
            return f"{self.mention} is disabled."
        return f"{self.mention} is read-only." if self.read_only and gesture == "type" else None

    @property
    def center(self) -> Point:
        return center(self.box)


Target = Any  # an Element, a point or a box; on a desktop an element's id, and in a browser a locator


@dataclass(frozen=True)
class Screen:
    image: Image
    at: datetime
    scale: float  # 1.5 on a display set to 150%
    window: Window | None  # in the foreground
    hidden: tuple[Box, ...] = ()  # painted over, because the overlay was there

    @property
    def resolution(self) -> tuple[int, int]:
        return self.image.size

    def crop(self, box: Box) -> Image:
        x, y, width, height = box
        return self.image.crop((x, y, x + width, y + height))


class Secret(NamedTuple):
    """What a person typed in confidence, and where."""

    text: str
    window: Window | None
    box: Box


class State(Struct, frozen=True):
    window: Window | None
    pointer: Point
    last_action: str | None


class Undone(Struct, frozen=True):
    """True if the action was taken back. `detail` says what was done, or why nothing was."""

    ok: bool
    detail: str

    def __bool__(self) -> bool:
        return self.ok


def require_box(place: Any) -> Box:
    box = whole_box(place)
    if not (isinstance(box, tuple) and [type(each) for each in box] == [int] * 4 and min(box[2:]) > 0):
        raise GuiError(f"{place} is neither a point (x, y) nor a box (x, y, width, height).")
    return box


def center(box: Box) -> Point:
    return box[0] + box[2] // 2, box[1] + box[3] // 2


def contains(box: Box, point: Point) -> bool:
    return box[0] <= point[0] < box[0] + box[2] and box[1] <= point[1] < box[1] + box[3]


def overlap(a: Box, b: Box) -> Box | None:
    left, top = max(a[0], b[0]), max(a[1], b[1])
    right, bottom = min(a[0] + a[2], b[0] + b[2]), min(a[1] + a[3], b[1] + b[3])
    return (left, top, right - left, bottom - top) if right > left and bottom > top else None


def union(a: Box, b: Box) -> Box:
    left, top = min(a[0], b[0]), min(a[1], b[1])
    return left, top, max(a[0] + a[2], b[0] + b[2]) - left, max(a[1] + a[3], b[1] + b[3]) - top


def around(point: Point, scale: float) -> Box:
    """A button's worth of screen, for a target that is only a point."""
    width, height = round(48 * scale), round(28 * scale)
    return point[0] - width // 2, point[1] - height // 2, width, height


def smallest_at(elements: list[Element], point: Point) -> Element | None:
    here = [each for each in elements if contains(each.box, point)]
    # Of two with one box, the later is the inner.
    return min(reversed(here), key=lambda each: each.box[2] * each.box[3], default=None)


def topmost(elements: list[Element], point: Point) -> Element | None:
    """What a click there reaches. Where controls overlap, no tree says which: it gets no role."""
    here = [each for each in elements if each.role != "document" and contains(each.box, point)]
    if layers := [each for each in here if each.role in LAYERS]:
        here = [layers[-1], *(each for each in descendants(layers[-1:], elements) if each in here)]
    # A click on a button's icon or caption is a click on the button.
    controls = [each for each in here if each.role in CONTROLS]
    rivals = [each for each in controls if not set(controls) & set(descendants([each], elements))]
    if len({(each.role, each.label) for each in rivals}) > 1:
        return replace(rivals[-1], role="", value=None, label=" / ".join(e.label or "?" for e in rivals))
    return smallest_at(controls or here, point)


def descendants(roots: list[Element], elements: list[Element]) -> list[Element]:
    """By the tree and not by place, since a dialog lies over buttons that are not its own."""
    family = {each.id for each in roots}
    for each in elements:
        if each.parent in family:
            family.add(each.id)
    return [each for each in elements if each.parent in family]


def fold(text: str) -> str:
    """Text for matching. OCR and designers both put spaces between Chinese characters."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())
