"""Reads a page through its DOM, across frames. Every coordinate is a CSS pixel of the page's viewport."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from playwright.sync_api import Error

from handraise.agent_runtime.browser.hosts import Hosts, host_of, url_of
from handraise.agent_runtime.browser.runner import PageRunner
from handraise.agent_runtime.guarding.model import Element, overlap
from handraise.model.request import Box
from handraise.privacy.secret_values import is_secret_field

# changes.py explains each.
Zone = Literal["watched", "near", "page", "menu", "prose", "aside", "clock", "noise"]

_SOURCE = "".join(
    files(__package__).joinpath(name).read_text("utf-8") for name in ("elements.js", "fields.js", "text.js")
)
_FUNCTIONS = (
    "absolute, arm, at, buttons, centre, control, describe, dialogs, face, focused, isOpenToKeys,"
    " isPlain, isSame, origin, otherControl, picker, reaches, read, typing, watchPrompts, watchTyping"
)
_LIBRARY = f"() => {{ {_SOURCE}; return {{ {_FUNCTIONS} }} }}"
_CALL = "(library, [name, ...given]) => library[name](...given)"
_EVERYWHERE = (0, 0, 10**6, 10**6)


class SelectOption(NamedTuple):
    label: str
    value: str
    enabled: bool
    selected: bool


class PageElement(Element, frozen=True, kw_only=True):
    """`handle` is Playwright's, and `locator` the one that it was found with, if any."""

    handle: Any = None
    frame: Any = None
    locator: Any = None
    at: tuple[float, float] = (0, 0)  # where a click lands in the viewport
    corner: tuple[float, float] = (0, 0)  # its own top left there
    border: tuple[float, float] = (0, 0)
    pin: tuple[float, float] | None = None  # where, from that corner, if the agent chose the place
    href: str = ""
    entry: Literal["keys", "whole", ""] = ""  # how it takes text, if it does: a date is not typed
    options: tuple[SelectOption, ...] = ()
    multiple: bool = False
    wiring: str = ""
    naming: Sequence[str] = ()  # its label, name, id and `autocomplete`

    @property
    def option_names(self) -> list[str]:
        """Each one's label, with its value where another has that label too."""
        counts = Counter(each.label for each in self.options)
        return [label if counts[label] == 1 else f"{label} ({value})" for label, value, *_ in self.options]

    @property
    def is_secret(self) -> bool:
        return self.role == "password" or is_secret_field(*self.naming)


class Block(Struct):
    """A paragraph's, a cell's or a field's text."""

    text: str
    zone: Zone
    box: Box
    seen: bool  # in the screenshot
    around: bool  # part of what stands around the target
    quiet: bool  # not for people's eyes, such as a hidden field


class Visibility(Struct):
    """How much of something is in sight: what is inside `clip`, and behind none of the others."""

    clip: Box
    behind: list[Box]


class Line(Struct):
    """Text as it is drawn."""

    text: str
    box: Box
    centres: tuple[float, ...]
    whole: Box | None  # what to cover, where the places of its characters are unknown
    block: int | None  # for a line around the target, which block it is part of
    sight: Visibility
    naming: tuple[str, ...] = ()  # for a field that holds text, all that it is called


class Picture(Struct):
    """Something that the DOM cannot read."""

    box: Box
    sight: Visibility
    backdrop: bool = False  # text that can be read lies over it
    watched: bool = False
    foreign: bool = False


class _Frame(Struct):
    box: Box
    sight: Visibility
    zone: Zone
    around: bool
    shift: tuple[float, float]


class Reading(Struct):
    title: str
    blocks: list[Block]
    lines: list[Line]
    pictures: list[Picture]
    frames: list[_Frame | None] = []
    url: str = ""  # Playwright's own may lag behind a script's change


@dataclass
class Focus:
    """What a reading is about. Elements are pairs of a frame and a handle."""

    anchors: Sequence[tuple[Any, Any]] = ()
    watch: list[tuple[Any, Any]] = field(default_factory=list)
    ignore: list[tuple[Any, Any]] = field(default_factory=list)
    watch_boxes: list[Box] = field(default_factory=list)
    ignore_boxes: list[Box] = field(default_factory=list)
    memory: dict[Any, Any] = field(
        default_factory=dict
    )  # an object in each frame, for text.js to keep notes in


@dataclass
class FrameReading:
    options: dict[str, Any]  # as text.js was given them
    url: str
    blocks: list[Block]


class Dom:
    def __init__(self, runner: PageRunner, hosts: Hosts) -> None:
        self._runner, self._hosts, self._do = runner, hosts, runner.finish
        self._libraries: dict[Any, Any] = {}

    def call(self, frame: Any, function: str, *arguments: Any) -> Any:
        return self._run(frame, lambda library: library.evaluate(_CALL, [function, *arguments]))

    def handle(self, frame: Any, function: str, *arguments: Any) -> Any:
        return self._run(frame, lambda library: library.evaluate_handle(_CALL, [function, *arguments]))

    def _run(self, frame: Any, work: Callable[[Any], Any]) -> Any:
        """The functions are sent once to each document, and kept where its own scripts cannot see them."""
        if frame in self._libraries:
            with suppress(Error):  # it has another document now
                return self._do(work(self._libraries[frame]))
        self._libraries = {each: kept for each, kept in self._libraries.items() if not each.is_detached()}
        self._libraries[frame] = self._do(frame.evaluate_handle(_LIBRARY))
        return self._do(work(self._libraries[frame]))

    def handles(self, frame: Any, function: str, *arguments: Any) -> list[Any]:
        found = self._do(self.handle(frame, function, *arguments).get_properties())
        return [each.as_element() for each in found.values()]

    def at(self, point: tuple[float, float], page: Any = None) -> tuple[Any, Any]:
        """The topmost element there and its frame. The element is None outside the page."""
        frame, (x, y) = (page or self._runner.page).main_frame, point
        while (hit := self.handle(frame, "at", x, y).as_element()) and (
            inner := self._do(hit.content_frame())
        ):
            left, top = self.call(frame, "origin", hit)
            frame, x, y = inner, x - left, y - top
        return frame, hit

    def corner(self, frame: Any) -> tuple[float, float]:
        """Where a frame's coordinates begin. Playwright's boxes leave out another site's frame's border."""
        if frame.parent_frame is None:
            return 0, 0
        x, y = self.corner(frame.parent_frame)
        left, top = self.call(frame.parent_frame, "origin", self._do(frame.frame_element()))
        return x + left, y + top

    def focused(self, page: Any = None) -> tuple[Any, Any]:
        frame = (page or self._runner.page).main_frame
        while (hit := self.handle(frame, "focused").as_element()) and (
            inner := self._do(hit.content_frame())
        ):
            frame = inner
        return frame, hit

    def read(self, focus: Focus, *, geometry: bool) -> tuple[Reading, dict[Any, FrameReading]]:
        """The whole page, and each frame's part of it. Without `geometry` there are no lines."""
        main, parts = self._runner.page.main_frame, dict[Any, FrameReading]()
        whole = _Frame(_EVERYWHERE, Visibility(_EVERYWHERE, []), "page", False, (0, 0))
        return self._read(main, whole, focus, geometry, parts), parts

    def _read(
        self, frame: Any, place: _Frame, focus: Focus, geometry: bool, parts: dict[Any, FrameReading]
    ) -> Reading:
        view = overlap(place.box, place.sight.clip)
        unread = Reading("", [], [], [Picture(place.box, place.sight)] if view else [])
        if not self._hosts.allows(url_of(frame)):
            return Reading("", [], [], [Picture(place.box, place.sight, foreign=True)])
        if not (view or place.around or any(frame in _lineage(each) for each, _ in focus.anchors)):
            return unread
        children = {}
        for child in frame.child_frames:
            with suppress(Error):  # it has gone
                if child.url:  # or it has not loaded, and would never answer
                    children[child] = self._do(child.frame_element())
        options = _options(frame, place, view, focus) | {"frames": list(children.values())}
        try:
            if options["anchors"] and frame not in focus.memory:
                focus.memory[frame] = self._do(frame.evaluate_handle("({})"))
            options["memory"] = focus.memory.get(frame, {})
            text = self.call(frame, "read", options | {"geometry": geometry})
        except Error:
            if frame.parent_frame is None:
                raise
            return unread
        reading = msgspec.json.decode(text, type=Reading)
        parts[frame] = FrameReading(options, reading.url, list(reading.blocks))
        for child, inner in zip(children, reading.frames, strict=True):
            if inner is None:
                continue
            if any(child in _lineage(each) for each, _ in focus.anchors):
                inner.zone = "page"
            elif inner.zone == "page" and host_of(url_of(child)) != host_of(url_of(frame)):
                inner.zone = "aside"
            more = self._read(child, inner, focus, geometry, parts)
            for sight in (each.sight for group in (more.lines, more.pictures) for each in group):
                sight.behind = [*sight.behind, *inner.sight.behind]
            for line in more.lines:
                line.block = None if line.block is None else line.block + 10**6 * len(parts)
            reading.blocks += more.blocks
            reading.lines += more.lines
            reading.pictures += more.pictures
        return reading


def _options(frame: Any, place: _Frame, view: Box | None, focus: Focus) -> dict[str, Any]:
    def edges(box: Box, margin: int = 0) -> dict[str, float]:
        left, top = box[0] - place.shift[0] - margin, box[1] - place.shift[1] - margin
        return {
            "left": left,
            "top": top,
            "right": left + box[2] + 2 * margin,
            "bottom": top + box[3] + 2 * margin,
        }

    return {
        "anchors": [handle for owner, handle in focus.anchors if owner == frame],
        "watch": [handle for owner, handle in focus.watch if owner == frame],
        "ignore": [handle for owner, handle in focus.ignore if owner == frame],
        "watchBoxes": [edges(box) for box in focus.watch_boxes],
        "ignoreBoxes": [edges(box, 2) for box in focus.ignore_boxes],
        "zone": place.zone,
        "around": place.around,
        "shift": list(place.shift),
        "view": edges(view or (0, 0, 0, 0)),
    }


def _lineage(frame: Any) -> list[Any]:
    return [frame, *_lineage(frame.parent_frame)] if frame else []
