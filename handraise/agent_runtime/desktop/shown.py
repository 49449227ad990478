"""What a person was shown, and whether it is still there."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.motion import Motion
from handraise.agent_runtime.guarding import pixels
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import ElementNotFound, GuiError
from handraise.agent_runtime.guarding.gui import CALM, OTHER_CONTENT, OTHER_WINDOW
from handraise.agent_runtime.guarding.model import (
    Element,
    Screen,
    Target,
    Window,
    contains,
    descendants,
    overlap,
    require_box,
)
from handraise.agent_runtime.guarding.redactor import Redactor, legible
from handraise.agent_runtime.guarding.runner import until
from handraise.model.request import Box
from handraise.privacy.detectors import is_secret_name
from handraise.privacy.masking import HIDDEN
from handraise.redaction.lines import TextLine

_NO_TEXT = {"button", "menu", "menuitem", "tab", "document"}
_NEAREST = 12  # pieces of text around a target that has no dialog or row


class DesktopShown:
    def __init__(
        self,
        desktop: Desktop,
        screen: Screen,
        window: Window | None,
        targets: list[Element],
        watch: Sequence[Target] | None = None,
        ignore: Sequence[Target] = (),
    ) -> None:
        self._desktop, self.screen, self.window, self.targets = desktop, screen, window, targets
        self._watch, self._ignore = None if watch is None else _boxes(watch), _boxes(ignore)
        for box in self._watch or []:
            if not overlap(box, (0, 0, *screen.resolution)):
                raise GuiError(f"watch has the box {box}, which is not on the screen.")
        self.elements = self._tree()
        self.highlight: list[Box] = []
        self._hidden: list[Box] = []
        self._motion: Motion | None = None

    def context(self, say: Callable[[str], str]) -> dict[str, str]:
        front = self.screen.window
        return {say("Window"): f"{front.app}: {front.title}".removesuffix(": ")} if front else {}

    def signals(self) -> dict[str, str]:
        return {
            "app": self.window.app if self.window else "",
            "window": self.window.title if self.window else "",
        }

    def around(self, covered: Sequence[Box], redactor: Redactor) -> list[str]:
        self._hidden = list(covered)
        if not self.targets:
            return []
        # Without a tree, OCR is asked only if it has read this window already, to name the target.
        elements = self.elements or (self.targets[0].source == "ocr" and self.contents()) or []
        # All of the window is searched, since a column's heading tells what stands under it.
        covered = [*covered, *redactor.find([line_of(each) for each in elements if each.role != "document"])]
        return [legible(line_of(each), covered) for each in _surroundings(self.targets[0], elements)]

    def observe(self) -> None:
        if self.window and self._watch is None:
            self._motion = Motion(self._desktop, self.screen, self.window)

    def contents(self) -> list[Element] | None:
        ours = self.window and self._desktop.allows(self.window)
        return (self.elements or self._desktop.elements(self.window)) if ours else None

    def change(self, gesture: Action, *, seen: bool) -> str | None:
        # The overlay takes a moment to learn of an answer that was given elsewhere.
        seconds = CALM + (self._desktop.patience if self._desktop.capture().hidden else 0)
        return (
            None if until(lambda: not self._change(gesture, seen), seconds) else self._change(gesture, seen)
        )

    def _change(self, gesture: Action, seen: bool) -> str | None:
        if self.window is None or self.window not in self._desktop.windows():
            return OTHER_WINDOW
        if gesture.target is None and self.targets:
            focus = self._desktop.focused(self.window)
            if focus is None or focus.id != self.targets[0].id:
                return OTHER_CONTENT
        # The tree first, since it is slow: the pixels are then the last thing read before the click.
        if self._facts(tree := self._tree()) != self._facts(self.elements):
            return OTHER_CONTENT
        excused = self._motion.excused(tree, self.highlight) if self._motion and seen else []
        now = self._desktop.capture()
        if now.window != self.screen.window:
            return OTHER_WINDOW
        relied_on = [self.window.box] if self._watch is None and seen else self._watch or []
        checks = [(box, [*self._ignore, *excused]) for box in relied_on] + [
            (each.box, []) for each in self.targets
        ]
        return None if all(pixels.alignment(self.screen, now, *check) for check in checks) else OTHER_CONTENT

    def differences(self) -> tuple[list[str], list[str]]:
        def told(element: Element) -> str:
            return legible(TextLine(element.value or element.label, element.box, 1), self._hidden)

        old, new = ([told(each) for each in side] for side in (self.elements, self._tree()))
        return [text for text in old if text not in new], [text for text in new if text not in old]

    def find_again(self, element: Element) -> Element:
        elements = self._desktop.elements(self.window, ocr=element.source == "ocr")
        same = [each for each in elements if (each.role, each.label) == (element.role, element.label)]
        moved = len(same) == 1 and not contains(same[0].box, element.center)
        found = same[0] if moved else replace(self._desktop.resolve(element.box), source="agent")
        top = self._desktop.window_at(found.center)
        if not (top and self.window and top.id == self.window.id):
            raise ElementNotFound(f"After the answer, another window covered {element.mention}.")
        return found

    def _tree(self) -> list[Element]:
        return self._desktop.elements(self.window, ocr=False) if self.window else []

    def _facts(self, elements: list[Element]) -> list[object]:
        """What pixels can hide: a typed "l" looks like a caret, and a disabled button may be barely paler."""
        return [
            (each.role, each.label, each.value, each.enabled, each.checked)
            for each in elements
            if each.role != "document"
            and (
                any(overlap(each.box, target.box) and each.label == target.label for target in self.targets)
                or (each.value is not None and self._is_watched(each.box))
            )
        ]

    def _is_watched(self, box: Box) -> bool:
        watched = self._watch is None or any(overlap(box, other) for other in self._watch)
        return watched and not any(overlap(box, other) for other in self._ignore)


def _boxes(places: Sequence[Target]) -> list[Box]:
    return [each.box if isinstance(each, Element) else require_box(each) for each in places]


def _surroundings(target: Element, elements: list[Element]) -> list[Element]:
    """The rest of its dialog, or of its row in a table, or else the nearest text."""
    dialogs = [each for each in elements if each.role == "dialog" and contains(each.box, target.center)]
    family = descendants(dialogs[-1:], elements) if dialogs else elements
    parents = {each.parent for each in family}
    texts = [
        each
        for each in family
        if (each.value or each.label) and each.id not in parents and each.role not in _NO_TEXT
    ]
    x, y = target.center
    row = [each for each in texts if each.role == "cell" and each.box[1] <= y < each.box[1] + each.box[3]]
    nearest = sorted(texts, key=lambda each: (abs(each.center[1] - y), abs(each.center[0] - x)))[:_NEAREST]
    return texts if dialogs else row or [each for each in texts if each in nearest]


def line_of(element: Element) -> TextLine:
    value = element.value and (HIDDEN if is_secret_name(element.label) else " ".join(element.value.split()))
    return TextLine(": ".join(filter(None, (element.label, value))), element.box, 1)
