"""What people say of elements, put into memory and taken from it."""

from dataclasses import dataclass

from handraise.agent_runtime.guarding.asking import is_about
from handraise.agent_runtime.guarding.gui import Shown
from handraise.agent_runtime.guarding.memory import ElementMemory, Look
from handraise.agent_runtime.guarding.model import Element, Point, contains
from handraise.agent_runtime.protocol.decision import Decision


@dataclass(frozen=True)
class Corrections:
    """About the element that the agent sought by this name, on this screen."""

    memory: ElementMemory | None
    shown: Shown
    sought: str

    def recognise(self, element: Element) -> Look | None:
        screen, window = self.shown.screen, self.shown.window
        return self.memory.recognise(screen, window, element, self.sought) if self.memory and window else None

    def keep(self, decision: Decision, element: Element, label: str) -> None:
        """`label` is what the element is, or empty where it is only known not to be the one sought."""
        screen, window = self.shown.screen, self.shown.window
        # Only what a person said of this very capture: a rule's answer is the agent's own guess.
        if self.memory and window and self.sought and decision._was_seen and is_about(decision, self.shown):
            self.memory.remember(screen, window, element, sought=self.sought, label=label, by=decision.by)

    def keep_correction(self, decision: Decision, element: Element, pointed: Element | None) -> None:
        """A plain yes or no to an action says nothing of what an element is."""
        if pointed:
            self.keep(decision, element, "")
            self.keep(decision, pointed, self.sought)
        elif decision.correction and decision.correction.label:
            self.keep(decision, element, decision.correction.label)


def other_point(decision: Decision, element: Element | None) -> Point | None:
    point = decision.correction and decision.correction.point
    return point if point and not (element and contains(element.box, point)) else None
