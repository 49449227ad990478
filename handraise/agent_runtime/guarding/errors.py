"""What can go wrong on a desktop or in a browser."""

from handraise.agent_runtime.errors import HandraiseError


class GuiError(HandraiseError):
    """What was asked could not be done. The message names the cause and the fix."""


class NoDisplay(GuiError):
    """There is no screen that Handraise can drive."""


class NotAllowed(GuiError):
    """The action would reach an application or a host that is not on the allow-list."""


class ElementNotFound(GuiError):
    """No element, or more than one, fits; or the element has left the screen."""


class Aborted(GuiError):
    """A person moved the pointer into a corner of the screen, which stops the agent."""


class ScreenChanged(Exception):
    """Ends a claim as failed, so that the record says why an approval was not used."""
