"""macOS, through Quartz and the Accessibility API, in points. Run only against stand-ins."""

import sys

assert sys.platform == "darwin"

# ruff: noqa: E402

from typing import Any

import AppKit
import ApplicationServices as AX
import Quartz

from handraise.agent_runtime.desktop.systems.tree import walk
from handraise.agent_runtime.guarding.errors import NoDisplay
from handraise.agent_runtime.guarding.model import Element, Point, Window, contains

_ROLES = {
    "TextField": "textbox", "TextArea": "textbox", "StaticText": "text", "RadioButton": "radio",
    "PopUpButton": "combobox", "Sheet": "dialog", "WebArea": "document",
}  # fmt: skip


class MacOS:
    modifier = "command"

    def __init__(self) -> None:
        # Without these, macOS shows only the wallpaper and drops clicks, and reports no error.
        if not (Quartz.CGPreflightScreenCaptureAccess() and AX.AXIsProcessTrusted()):
            raise NoDisplay(
                "macOS does not let this program see or use the screen. In System Settings, Privacy &"
                " Security, allow it (or its terminal) under Screen Recording and under Accessibility."
            )

    def close(self) -> None:
        """Nothing is held open."""

    def scale(self) -> float:
        return float(AppKit.NSScreen.mainScreen().backingScaleFactor())

    def windows(self) -> list[Window]:
        return [window for _, window in _stack()]

    def foreground(self) -> Window | None:
        return next((window for layer, window in _stack() if layer == 0), None)

    def window_at(self, point: Point) -> Window | None:
        # The Dock keeps a see-through window over the whole screen, so ask who would get the click.
        error, node = AX.AXUIElementCopyElementAtPosition(AX.AXUIElementCreateSystemWide(), *point, None)
        pid = None if error else AX.AXUIElementGetPid(node, None)[1]
        return next((each for each in self.windows() if each.pid == pid and contains(each.box, point)), None)

    def elements(self, window: Window) -> list[Element]:
        app = AX.AXUIElementCreateApplication(window.pid)
        # Electron builds no tree until it is asked to. Other applications answer with an error code.
        AX.AXUIElementSetAttributeValue(app, "AXManualAccessibility", True)
        frames = _attribute(app, "AXWindows") or []
        frame = next((each for each in frames if _read(each)[0].box == window.box), None)
        return walk(frame, window.box, _read) if frame else []


def double_click(point: Point) -> None:
    """macOS does not count clicks for a program: each event must say which click it is."""
    for count in (1, 2):
        for kind in (Quartz.kCGEventLeftMouseDown, Quartz.kCGEventLeftMouseUp):
            event = Quartz.CGEventCreateMouseEvent(None, kind, point, Quartz.kCGMouseButtonLeft)
            Quartz.CGEventSetIntegerValueField(event, Quartz.kCGMouseEventClickState, count)
            Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)


def _stack() -> list[tuple[int, Window]]:
    options = Quartz.kCGWindowListOptionOnScreenOnly | Quartz.kCGWindowListExcludeDesktopElements
    windows = Quartz.CGWindowListCopyWindowInfo(options, Quartz.kCGNullWindowID)
    return [(info["kCGWindowLayer"], _window(info)) for info in windows if info["kCGWindowAlpha"] > 0]


def _window(info: Any) -> Window:
    # PyObjC gives subclasses of str and int, which cannot be encoded.
    app, title = (str(info.get(key, "")) for key in ("kCGWindowOwnerName", "kCGWindowName"))
    number, pid = int(info["kCGWindowNumber"]), int(info["kCGWindowOwnerPID"])
    see_through = (app, title) == ("Dock", "Dock")
    return Window(
        number, app, title, _box(info["kCGWindowBounds"]), pid, (0, 0, 0, 0) if see_through else None
    )


def _box(bounds: Any) -> tuple[int, int, int, int]:
    return int(bounds["X"]), int(bounds["Y"]), int(bounds["Width"]), int(bounds["Height"])


def _attribute(node: Any, name: str) -> Any:
    error, value = AX.AXUIElementCopyAttributeValue(node, name, None)
    return None if error else value


def _read(node: Any) -> tuple[Element, list[Any]]:
    native, value = (_attribute(node, "AXRole") or "").removeprefix("AX"), _attribute(node, "AXValue")
    secure = _attribute(node, "AXSubrole") == "AXSecureTextField"
    role = "password" if secure else _ROLES.get(native, native.lower())
    label = value if role == "text" else _attribute(node, "AXTitle") or _attribute(node, "AXDescription")
    box = (0, 0, 0, 0)
    if frame := _attribute(node, "AXFrame"):
        rect = AX.AXValueGetValue(frame, AX.kAXValueCGRectType, None)[1]
        box = int(rect.origin.x), int(rect.origin.y), int(rect.size.width), int(rect.size.height)
    element = Element(
        label=str(label or "").strip(),
        box=box,
        role=role,
        value=str(value or "") if role == "textbox" else None,
        enabled=_attribute(node, "AXEnabled") is not False,
        checked=role in ("checkbox", "radio") and bool(value),
        focused=bool(_attribute(node, "AXFocused")),
    )
    return element, list(_attribute(node, "AXChildren") or [])
