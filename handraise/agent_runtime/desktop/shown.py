"""What a person was shown, and whether it is still there."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from handraise.agent_runtime.desktop import pixels
from handraise.agent_runtime.desktop.action import Action
from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.errors import DesktopError, ElementNotFound
from handraise.agent_runtime.desktop.model import Element, Screen, Target, Window, contains, overlap
from handraise.agent_runtime.desktop.waiting import until
from handraise.core.language import Phrase
from handraise.core.request import Box

OTHER_WINDOW = Phrase("Another window or page came to the front.").sentence
OTHER_CONTENT = Phrase("The screen changed after the answer.").sentence
_CALM = 1.5  # seconds for a tooltip or a transition to go away


class Shown:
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
                raise DesktopError(f"watch has the box {box}, which is not on the screen.")
        self.elements = self._tree()

    def context(self, say: Callable[[str], str]) -> dict[str, str]:
        front = self.screen.window
        return {say("Window"): f"{front.app}: {front.title}".removesuffix(": ")} if front else {}

    def signals(self) -> dict[str, str]:
        return {
            "app": self.window.app if self.window else "",
            "window": self.window.title if self.window else "",
        }

    def contents(self) -> list[Element] | None:
        ours = self.window and self._desktop.allows(self.window)
        return (self.elements or self._desktop.elements(self.window)) if ours else None

    def change(self, gesture: Action, *, seen: bool) -> str | None:
        """Why the answer no longer holds, if so. Where no person has `seen` it, less was relied on."""
        # The overlay takes a moment to learn of an answer that was given elsewhere.
        seconds = _CALM + (self._desktop.patience if self._desktop.capture().hidden else 0)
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
        if self._facts(self._tree()) != self._facts(self.elements):
            return OTHER_CONTENT
        now = self._desktop.capture()
        if now.window != self.screen.window:
            return OTHER_WINDOW
        relied_on = [self.window.box] if self._watch is None and seen else self._watch or []
        checks = [(box, self._ignore) for box in relied_on] + [(each.box, []) for each in self.targets]
        return None if all(pixels.alignment(self.screen, now, *check) for check in checks) else OTHER_CONTENT

    def differences(self) -> str:
        """Such as "1200 → 9200", so that the person need not hunt for it."""
        old, new = ([each.value or each.label for each in side] for side in (self.elements, self._tree()))
        gone = dict.fromkeys(text for text in old if text not in new)
        come = dict.fromkeys(text for text in new if text not in old)
        return " → ".join(", ".join(side)[:200] or "∅" for side in (gone, come)) if gone or come else ""

    def find_again(self, element: Element) -> Element:
        """The target after a change: itself, if it has only moved, or else whatever is in its place."""
        elements = self._desktop.elements(self.window, ocr=element.source == "ocr")
        same = [each for each in elements if (each.role, each.label) == (element.role, element.label)]
        moved = len(same) == 1 and not contains(same[0].box, element.center)
        found = same[0] if moved else replace(self._desktop.resolve(element.box), source="agent")
        top = self._desktop.window_at(found.center)
        if not (top and self.window and top.id == self.window.id):
            raise ElementNotFound(
                f"After the answer, another window covered {element.label or 'the target'!r}."
            )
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
    return [getattr(each, "box", each) for each in places]  # type: ignore[arg-type]
