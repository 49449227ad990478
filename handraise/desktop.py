"""GUI agents: see the screen, ask a person, check that it still matches, act. Needs the `desktop` extra."""

from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.guard import Guard
from handraise.agent_runtime.guarding.acting import Outcome
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import (
    Aborted,
    ElementNotFound,
    GuiError,
    NoDisplay,
    NotAllowed,
)
from handraise.agent_runtime.guarding.memory import ElementMemory
from handraise.agent_runtime.guarding.model import Element, Screen, State, Undone, Window

DesktopError = GuiError

__all__ = [
    "Aborted",
    "Action",
    "Desktop",
    "DesktopError",
    "Element",
    "ElementMemory",
    "ElementNotFound",
    "Guard",
    "NoDisplay",
    "NotAllowed",
    "Outcome",
    "Screen",
    "State",
    "Undone",
    "Window",
]
