"""Browser agents: ask, check that the page still matches, let Playwright act. Needs the `browser` extra."""

from handraise.agent_runtime.browser.guard import AsyncGuard, Guard
from handraise.agent_runtime.guarding.acting import Outcome
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import ElementNotFound, GuiError, NotAllowed
from handraise.agent_runtime.guarding.memory import ElementMemory
from handraise.agent_runtime.guarding.model import Element, Undone

__all__ = [
    "Action",
    "AsyncGuard",
    "Element",
    "ElementMemory",
    "ElementNotFound",
    "Guard",
    "GuiError",
    "NotAllowed",
    "Outcome",
    "Undone",
]
