"""What can go wrong on a desktop."""

from handraise.agent_runtime.errors import HandraiseError


class DesktopError(HandraiseError):
    """The desktop could not do what was asked. The message names the cause and the fix."""


class NoDisplay(DesktopError):
    """There is no screen that Handraise can drive."""


class NotAllowed(DesktopError):
    """The action would reach an application that is not on the allow-list."""


class ElementNotFound(DesktopError):
    """No element, or more than one, fits; or the element has left the screen."""


class Aborted(DesktopError):
    """A person moved the pointer into a corner of the screen, which stops the agent."""
