"""What a target really is: from a locator, a selector, a handle, a point or a box to the page's element."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace
from playwright.sync_api import Error

from handraise.agent_runtime.browser.dom import Dom, Focus, PageElement, SelectOption
from handraise.agent_runtime.browser.hosts import Hosts, url_of
from handraise.agent_runtime.browser.runner import PageRunner
from handraise.agent_runtime.guarding.errors import ElementNotFound, GuiError
from handraise.agent_runtime.guarding.model import CONTROLS, Element, Target, around, center, require_box
from handraise.model.request import Box, whole_box


def reason(error: Error) -> str:
    """Its first line: the log that follows may quote what was typed."""
    return error.message.partition("\n")[0]


class Targets:
    def __init__(self, dom: Dom, runner: PageRunner, hosts: Hosts, patience: float) -> None:
        self._dom, self._runner, self._hosts, self._do = dom, runner, hosts, runner.finish
        self.patience = patience

    def resolve(self, target: Target, *, scroll: bool = False) -> PageElement:
        if isinstance(target, PageElement):
            same = self.describe(target, scroll=scroll)
            return same or self.resolve(target.locator or target.box, scroll=scroll)
        if isinstance(target, Element):
            return replace(self._at(target.center), box=target.box, score=target.score)
        if isinstance(target, tuple | list) and len(target) == 2:
            element = self._at((target[0], target[1]))
            near = around((round(target[0]), round(target[1])), 1)
            return element if element.role in CONTROLS else replace(element, box=near)
        if isinstance(target, tuple | list | dict):
            return replace(self._at(center(box := require_box(target))), box=box)
        locator = self._runner.page.locator(target) if isinstance(target, str) else target
        if not hasattr(locator, "evaluate"):
            raise GuiError(f"{target!r} is no target. Give a locator, a selector, a point or a box.")
        try:
            handle = self._handle(locator)
            frame = self._do(handle.owner_frame())
        except Error as error:
            raise ElementNotFound(
                f"{_name(locator)} is not one element of the page. {reason(error)}"
            ) from None
        if frame and frame.page != self._runner.page:
            raise GuiError(f"{_name(locator)} is on another page. Set guard.page to that page first.")
        return self.of(frame, handle, scroll=scroll, locator=None if locator is handle else locator)

    def of(self, frame: Any, handle: Any, *, scroll: bool = False, **known: Any) -> PageElement:
        self._hosts.require(url_of(frame))
        draft = PageElement(label="", box=(0, 0, 1, 1), handle=handle, frame=frame, **known)
        if (element := self.describe(draft, scroll=scroll)) is None:
            raise ElementNotFound("The element has left the page.")
        return element

    def describe(self, element: PageElement, *, scroll: bool = False) -> PageElement | None:
        """The same element as it is now, or None if it has gone."""
        try:
            facts = self._dom.call(element.frame, "describe", element.handle, scroll)
            shift = self._dom.corner(element.frame)
        except Error:  # its document has gone
            return None
        if facts is None:
            return None
        (left, top, width, height), spot = facts.pop("bounds"), facts.pop("spot")
        corner, (x, y) = (left + shift[0], top + shift[1]), element.pin or spot
        facts["naming"] = tuple(facts["naming"])
        facts |= {
            "options": tuple(SelectOption(*each) for each in facts["options"]),
            "source": "dom",
            "corner": corner,
        }
        if not (width and height):
            return replace(element, box=(0, 0, 0, 0), **facts)
        at = corner[0] + x, corner[1] + y
        if scroll and element.frame.parent_frame and self._dom.at(at)[0] != element.frame:
            self._dom.call(element.frame, "centre", element.handle)  # in its frame's view, but not the page's
            return self.describe(element)
        # A place that the agent chose keeps its box, which moves with the element.
        moved = [round(new - old) for new, old in zip(at, element.at, strict=True)]
        own = element.box[0] + moved[0], element.box[1] + moved[1], *element.box[2:]
        return replace(
            element, box=own if element.pin else whole_box((*corner, width, height)), at=at, **facts
        )

    def reached(self, element: PageElement) -> PageElement:
        """What a click on it would reach: the button that it is the caption of, or has in its middle."""
        frame, hit = self._dom.at(element.at)
        if hit and frame == element.frame and self._dom.call(frame, "reaches", element.handle, hit):
            other = self._dom.handle(frame, "otherControl", element.handle, hit).as_element()
            return self.of(frame, other, locator=element.locator) if other else element
        raise ElementNotFound(f"{element.mention} is hidden, or covered by another element.")

    def aimed_at(self, element: PageElement, kind: str) -> PageElement:
        """What this kind of gesture would act on. Raises if it is out of reach."""
        # A file's field is often hidden behind a button of the site's own design, and a disabled
        # control often lets the pointer through.
        if element.role == "file" or not element.enabled:
            return element
        # Keys need no free place to land on, and a field often lies under its own placeholder.
        if (
            kind in ("type", "press", "select")
            and (element.entry or element.options)
            and element.box[2]
            and self._dom.call(element.frame, "isOpenToKeys", element.handle)
        ):
            return element
        reached = self.reached(element)
        return element if kind == "scroll" else reached

    def focus(
        self, anchors: Sequence[PageElement], watch: Sequence[Target] | None, ignore: Sequence[Target]
    ) -> Focus:
        """Locators are looked up for each reading, since a page may draw their elements afresh."""
        (watched, watch_boxes), (ignored, ignore_boxes) = self._places(watch or []), self._places(ignore)
        pairs = [(each.frame, each.handle) for each in anchors]
        return Focus(pairs, watched, ignored, watch_boxes, ignore_boxes)

    def _places(self, places: Sequence[Target]) -> tuple[list[tuple[Any, Any]], list[Box]]:
        handles, boxes = [], []
        for each in places:
            if isinstance(each, PageElement):
                handles.append(each.handle)
            elif isinstance(each, Element | tuple | list | dict):
                boxes.append(each.box if isinstance(each, Element) else require_box(each))
            else:
                locator = self._runner.page.locator(each) if isinstance(each, str) else each
                handles += self._do(locator.element_handles()) if _is_locator(locator) else [each]
        return [(self._do(each.owner_frame()), each) for each in handles], boxes

    def _handle(self, locator: Any) -> Any:
        if not _is_locator(locator):
            return locator
        return self._do(locator.element_handle(timeout=max(1, self.patience * 1000)))

    def _at(self, point: tuple[float, float]) -> PageElement:
        frame, hit = self._dom.at(point)
        if hit is None:
            raise GuiError(f"{point} is outside the page. Give it in the pixels of the guard's screenshot.")
        element = self.of(frame, self._dom.handle(frame, "control", hit).as_element())
        pinned = replace(element, pin=(point[0] - element.corner[0], point[1] - element.corner[1]), at=point)
        return self.describe(pinned) or element


def _is_locator(target: Any) -> bool:
    return hasattr(target, "element_handles")


def _name(locator: Any) -> str:
    return str(locator).partition(" selector=")[2].removesuffix(">") or "The target"
