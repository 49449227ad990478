"""What a guard needs of the desktop or the page that it guards."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.history import Undo
from handraise.agent_runtime.guarding.live.link import Link
from handraise.agent_runtime.guarding.live.screen import Live
from handraise.agent_runtime.guarding.model import Element, Point, Screen, Secret, Target, Undone, Window
from handraise.agent_runtime.guarding.redactor import Redactor
from handraise.agent_runtime.guarding.runner import Runner
from handraise.model.request import Box
from handraise.redaction import PreparedScreenshot
from handraise.util.i18n import Phrase

OTHER_WINDOW = Phrase("Another window or page came to the front.").sentence
OTHER_CONTENT = Phrase("The screen changed after the answer.").sentence
CALM = 1.5  # seconds for a tooltip or a transition to go away


class Shown(Protocol):
    """What a person is shown with one question."""

    screen: Screen
    window: Window | None  # the one that holds the targets
    targets: list[Element]
    highlight: list[Box]

    def context(self, say: Callable[[str], str]) -> dict[str, str]:
        """Where this is, for the card."""

    def signals(self) -> dict[str, str]:
        """Where this is, for the rules."""

    def around(self, covered: Sequence[Box], redactor: Redactor) -> list[str]:
        """The text around the first target, without what the screenshot hides."""

    def contents(self) -> list[Element] | None:
        """Its text, dialogs and their buttons; None where it is not allowed."""

    def observe(self) -> None:
        """Note what moves by itself. It comes before a question whose answer will be acted on."""

    def change(self, gesture: Action, *, seen: bool) -> str | None:
        """Why the answer no longer holds, if so. Where no person has `seen` it, less was relied on."""

    def differences(self) -> tuple[list[str], list[str]]:
        """The texts that have gone, and those that have come."""

    def find_again(self, element: Element) -> Element:
        """The target after a change: itself, if it has only moved, or else whatever is in its place."""


class Gui(Protocol):
    runner: Runner

    @property
    def patience(self) -> float: ...

    def settle(self) -> Screen: ...

    def look(self, targets: Sequence[Target] = ()) -> Shown: ...

    def aim(
        self, gesture: Action, watch: Sequence[Target] | None, ignore: Sequence[Target]
    ) -> tuple[Shown, Action]:
        """With the gesture as it would be made: its places are elements. Raises if it may not be."""

    def arguments(self, aimed: Action) -> dict[str, Any]:
        """What a person must know of the gesture, beside its element and typed text."""

    def resolve(self, target: Target) -> Element: ...

    def pointed(self, point: Point) -> Element: ...

    def perform(self, gesture: Action, shown: Any, undo: Undo | None) -> str:
        """Says what was done. `shown` has just been checked."""

    def shows(self, text: str) -> bool: ...

    def holds(self, goal: Any) -> bool:
        """A take-over's `until`."""

    def live(self, link: Link) -> Live: ...

    def undo_last_action(self) -> Undone: ...

    def redact(
        self, screen: Any, mask: Sequence[Box], secrets: Sequence[Secret], redactor: Redactor
    ) -> PreparedScreenshot: ...
