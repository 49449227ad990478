"""What differs between operating systems. Here, coordinates are the system's own."""

import os
import sys
from typing import Protocol

from handraise.agent_runtime.guarding.errors import NoDisplay
from handraise.agent_runtime.guarding.model import Element, Point, Window


class System(Protocol):
    modifier: str  # the key that goes with C to copy

    def windows(self) -> list[Window]:
        """The visible windows, topmost first."""

    def foreground(self) -> Window | None:
        """The window that keys go to."""

    def window_at(self, point: Point) -> Window | None:
        """The window that a click here goes to."""

    def scale(self) -> float: ...

    def elements(self, window: Window) -> list[Element]:
        """The window's accessibility tree, parents first; empty where it has none."""

    def close(self) -> None: ...


def open_system() -> System:
    system: System
    if sys.platform == "win32":
        from handraise.agent_runtime.desktop.systems.windows import Windows

        system = Windows()
    elif sys.platform == "darwin":
        from handraise.agent_runtime.desktop.systems.macos import MacOS

        system = MacOS()
    else:
        _require_x11()
        from handraise.agent_runtime.desktop.systems.x11 import X11

        system = X11()
    return system


def _require_x11() -> None:
    # XWayland sets DISPLAY too, but shows and reaches only some of the windows.
    if os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland":
        raise NoDisplay(
            "This is a Wayland session, which lets no program see or click other windows. Log in with X11"
            " (Xorg), or give the agent its own display:"
            " env -u WAYLAND_DISPLAY -u XDG_SESSION_TYPE xvfb-run COMMAND"
        )
    if not os.environ.get("DISPLAY"):
        raise NoDisplay("There is no display: DISPLAY is not set. Set it, or run: xvfb-run COMMAND")
