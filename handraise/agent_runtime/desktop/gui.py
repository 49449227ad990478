"""The desktop as a guard uses it: what a target really is, and what is done to it."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.live import DesktopLive
from handraise.agent_runtime.desktop.shown import DesktopShown
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.history import Undo
from handraise.agent_runtime.guarding.live.link import Link
from handraise.agent_runtime.guarding.model import Element, Point, Screen, Secret, Target, overlap
from handraise.agent_runtime.guarding.redactor import Redactor
from handraise.agent_runtime.guarding.runner import Runner
from handraise.model.request import Box
from handraise.redaction import PreparedScreenshot


class DesktopGui:
    def __init__(self, desktop: Desktop) -> None:
        self._desktop, self.runner = desktop, Runner()
        self.settle, self.resolve = desktop.settle, desktop.resolve
        self.undo_last_action = desktop.undo_last_action

    @property
    def patience(self) -> float:
        return self._desktop.patience

    def look(self, targets: Sequence[Target] = ()) -> DesktopShown:
        screen, found = self.settle(), [self.resolve(each) for each in targets]
        window = self._desktop.window_at(found[0].center) if found else screen.window
        if found and window is None:
            raise GuiError("No window is at that place. Give the box in the screenshot's pixels.")
        return DesktopShown(self._desktop, screen, window, found)

    def aim(
        self, gesture: Action, watch: Sequence[Target] | None, ignore: Sequence[Target]
    ) -> tuple[DesktopShown, Action]:
        screen, window = self.settle(), self._desktop.permit(gesture)
        element, drop = (None if at is None else self.resolve(at) for at in (gesture.target, gesture.to))
        targets = [each for each in (element or self._desktop.focused(window), drop) if each]
        shown = DesktopShown(self._desktop, screen, window, targets, watch, ignore)
        # Typing starts with a click, so leave to type must not become leave to press a button.
        typed_into = element if gesture.kind == "type" and shown.elements else None
        if typed_into and typed_into.role not in ("textbox", "password", "combobox"):
            name = typed_into.label or typed_into.center
            raise GuiError(f"{name!r} is no text field. Click it, then type without into.")
        return shown, replace(gesture, target=element, to=drop)

    def arguments(self, gesture: Action) -> dict[str, Any]:
        if gesture.kind == "press":
            return {"keys": "+".join(self._desktop._driver.chord(gesture.keys))}
        if isinstance(gesture.to, Element):
            return {"to": gesture.to.label or str(gesture.to.center)}
        return {"down": gesture.down} if gesture.kind == "scroll" else {}

    def pointed(self, point: Point) -> Element:
        there = self._desktop.element_at(point)
        return there if there and there.role not in ("dialog", "image") else self._desktop.locate(point)

    def perform(self, gesture: Action, shown: DesktopShown, undo: Undo | None) -> str:
        pinned = replace(gesture, target=_pinned(gesture.target), to=_pinned(gesture.to))
        return self._desktop.perform(pinned, undo=undo).last_action or ""

    def shows(self, text: str) -> bool:
        return bool(self._desktop.find_all(text, exact=False))

    def holds(self, goal: Any) -> bool:
        if not (isinstance(goal, str) or callable(goal)):
            raise GuiError(f"until is a {type(goal).__name__}. Give a text or a function.")
        return self.shows(goal) if isinstance(goal, str) else bool(goal())

    def live(self, link: Link) -> DesktopLive:
        return DesktopLive(self._desktop, link)

    def redact(
        self, screen: Screen, mask: Sequence[Box], secrets: Sequence[Secret], redactor: Redactor
    ) -> PreparedScreenshot:
        return redactor.prepare(screen.image, [*mask, *self._showing(secrets, screen)])

    def _showing(self, secrets: Sequence[Secret], screen: Screen) -> Iterator[Box]:
        for window in self._desktop.windows() if secrets else []:
            mine = [(text, at, box) for text, at, box in secrets if at and at.id == window.id]
            elements = self._desktop.elements(window, ocr=False) if mine else []
            for text, at, box in mine:
                yield from (each.box for each in elements if text in f"{each.label} {each.value or ''}")
                if not elements and at.title == window.title and overlap(box, (0, 0, *screen.resolution)):
                    yield box


def _pinned(target: Target | None) -> Target | None:
    """At the very place that was checked, so that no look-up comes between check and click."""
    return replace(target, source="agent") if isinstance(target, Element) else target
