"""GUI agents: see the screen, ask a person, check that it still matches, act. Needs the `desktop` extra."""

from handraise.agent_runtime.desktop.acting import Outcome
from handraise.agent_runtime.desktop.action import Action
from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.errors import (
    Aborted,
    DesktopError,
    ElementNotFound,
    NoDisplay,
    NotAllowed,
)
from handraise.agent_runtime.desktop.guard import Guard
from handraise.agent_runtime.desktop.memory import ElementMemory
from handraise.agent_runtime.desktop.model import Element, Screen, State, Undone, Window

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
