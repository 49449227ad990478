"""What a person was shown, and whether it is still there."""

from collections.abc import Sequence
from dataclasses import dataclass

from handraise.agent_runtime.desktop import pixels
from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.errors import DesktopError
from handraise.agent_runtime.desktop.model import Element, Screen, Window, overlap
from handraise.core.language import Phrase
from handraise.core.request import Box

OTHER_WINDOW = Phrase("Another window or page came to the front.").sentence
OTHER_CONTENT = Phrase("The screen changed after the answer.").sentence


@dataclass(frozen=True)
class Shown:
    screen: Screen
    window: Window
    elements: list[Element]  # from the accessibility tree only
    targets: list[Element]
    watch: list[Box] | None
    ignore: list[Box]

    @classmethod
    def of(
        cls,
        desktop: Desktop,
        screen: Screen,
        window: Window,
        targets: Sequence[Element],
        watch: Sequence[Element | Box] | None = None,
        ignore: Sequence[Element | Box] = (),
    ) -> "Shown":
        boxes = None if watch is None else _boxes(watch)
        for box in boxes or []:
            if not overlap(box, (0, 0, *screen.resolution)):
                raise DesktopError(f"watch has the box {box}, which is not on the screen.")
        return cls(screen, window, desktop.elements(window, ocr=False), list(targets), boxes, _boxes(ignore))

    def change(self, desktop: Desktop, *, seen: bool) -> str | None:
        """Why the answer no longer holds, if so. Where no person has `seen` it, less was relied on."""
        window = next((each for each in desktop.windows() if each.id == self.window.id), None)
        if window != self.window:
            return OTHER_WINDOW
        # The tree first, since it is slow: the pixels are then the last thing read before the click.
        if self._facts(desktop.elements(window, ocr=False)) != self._facts(self.elements):
            return OTHER_CONTENT
        now = desktop.capture()
        if now.window != self.screen.window:
            return OTHER_WINDOW
        relied_on = [self.window.box] if self.watch is None and seen else self.watch or []
        checks = [(box, self.ignore) for box in relied_on]
        checks += [(each.box, []) for each in self.targets]
        if all(pixels.alignment(self.screen, now, box, ignore) for box, ignore in checks):
            return None
        return OTHER_CONTENT

    def differences(self, elements: list[Element]) -> str:
        """Such as "1200 → 9200", so that the person need not hunt for it."""
        old, new = ([each.value or each.label for each in side] for side in (self.elements, elements))
        gone = dict.fromkeys(text for text in old if text not in new)
        come = dict.fromkeys(text for text in new if text not in old)
        return " → ".join(", ".join(side)[:200] or "∅" for side in (gone, come)) if gone or come else ""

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
        watched = self.watch is None or any(overlap(box, other) for other in self.watch)
        return watched and not any(overlap(box, other) for other in self.ignore)


def _boxes(places: Sequence[Element | Box]) -> list[Box]:
    return [each.box if isinstance(each, Element) else each for each in places]
