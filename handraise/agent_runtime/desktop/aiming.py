"""What a target really is, before a question and again after it."""

from msgspec.structs import replace

from handraise.agent_runtime.desktop.action import Action
from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.errors import DesktopError, ElementNotFound
from handraise.agent_runtime.desktop.model import Element, Point, Target, Window, contains
from handraise.agent_runtime.protocol.decision import Decision


def resolve(desktop: Desktop, target: Target | None) -> Element | None:
    """The target where the agent aims, described by its application wherever that can be asked."""
    if target is None:
        return None
    element = desktop.locate(target)
    there = desktop.element_at(element.center) if element.source == "agent" else None
    if there is None:
        return element
    # A click in the middle of a canvas or a slider is not the click that was meant.
    return replace(there, box=element.box, score=element.score)


def require_field(desktop: Desktop, element: Element, window: Window) -> None:
    """Typing starts with a click, so leave to type must not become leave to press a button."""
    if element.role not in ("textbox", "password", "combobox") and desktop.elements(window, ocr=False):
        raise DesktopError(
            f"{element.label or element.center!r} is no text field. Click it, then type without into."
        )


def pointed(desktop: Desktop, point: Point) -> Element:
    there = desktop.element_at(point)
    return there if there and there.role not in ("dialog", "image") else desktop.locate(point)


def find_again(desktop: Desktop, element: Element, window: Window) -> Element:
    """The target after a change: itself, if it has only moved, or else whatever is in its place."""
    elements = desktop.elements(window, ocr=element.source == "ocr")
    same = [each for each in elements if (each.role, each.label) == (element.role, element.label)]
    moved = len(same) == 1 and not contains(same[0].box, element.center)
    found = same[0] if moved else Element(label="", box=element.box)
    top = desktop.window_at(found.center)
    if top is None or top.id != window.id:
        raise ElementNotFound(f"After the answer, another window covered {element.label or 'the target'!r}.")
    return found


def is_other(desktop: Desktop, gesture: Action, element: Element | None) -> bool:
    now = resolve(desktop, gesture.target)
    return element is None or now is None or now.label != element.label


def focused(desktop: Desktop, window: Window) -> Element | None:
    holders = [each for each in desktop.elements(window, ocr=False) if each.focused]
    return next((each for each in reversed(holders) if each.role != "document"), None)


def other_point(decision: Decision, element: Element | None) -> Point | None:
    point = decision.correction and decision.correction.point
    return point if point and not (element and contains(element.box, point)) else None


def pinned(element: Element | None) -> Element | None:
    """The element at the very place that was checked, so that no look-up comes between check and click."""
    return element and replace(element, source="agent")
