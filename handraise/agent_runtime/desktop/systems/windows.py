"""Microsoft Windows, through user32 and UI Automation. Run only against stand-ins."""

# ruff: noqa: E402

import sys

assert sys.platform == "win32"

import ctypes
from ctypes import wintypes
from pathlib import Path
from typing import Any

import uiautomation
from comtypes import COMError

from handraise.agent_runtime.desktop.systems.tree import walk
from handraise.agent_runtime.guarding.model import Element, Point, Window

_ROLES = {
    "Edit": "textbox", "Hyperlink": "link", "RadioButton": "radio", "TabItem": "tab", "Window": "dialog",
}  # fmt: skip
_PER_MONITOR_AWARE = 2
_GA_ROOT = 2
_QUERY_LIMITED_INFORMATION = 0x1000
_DWMWA_EXTENDED_FRAME_BOUNDS, _DWMWA_CLOAKED = 9, 14


class Windows:
    modifier = "ctrl"

    def __init__(self) -> None:
        # Before pyautogui asks for less: only so are coordinates real pixels on each monitor.
        ctypes.WinDLL("shcore").SetProcessDpiAwareness(_PER_MONITOR_AWARE)
        self._user, self._kernel, self._dwm = map(ctypes.WinDLL, ("user32", "kernel32", "dwmapi"))
        for function in (self._user.GetForegroundWindow, self._user.WindowFromPoint, self._user.GetAncestor):
            function.restype = wintypes.HWND
        self._kernel.OpenProcess.restype = wintypes.HANDLE

    def close(self) -> None:
        """Nothing is held open."""

    def scale(self) -> float:
        return (self._user.GetDpiForWindow(wintypes.HWND(self._user.GetForegroundWindow())) or 96) / 96

    def windows(self) -> list[Window]:
        handles: list[int] = []
        callback = ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.HWND, wintypes.LPARAM)

        def collect(handle: int, _: int) -> bool:
            handles.append(handle)
            return True

        self._user.EnumWindows(callback(collect), 0)
        windows = [self._window(handle) for handle in handles if self._is_shown(wintypes.HWND(handle))]
        return [window for window in windows if min(window.box[2:]) > 1]

    def foreground(self) -> Window | None:
        handle = self._user.GetForegroundWindow()
        return self._window(handle) if handle else None

    def window_at(self, point: Point) -> Window | None:
        inner = self._user.WindowFromPoint(wintypes.POINT(*point))
        return self._window(self._user.GetAncestor(wintypes.HWND(inner), _GA_ROOT)) if inner else None

    def elements(self, window: Window) -> list[Element]:
        with uiautomation.UIAutomationInitializerInThread():
            try:
                root = uiautomation.ControlFromHandle(window.id)
            except COMError:  # it has closed, or its application hangs
                return []
            return walk(root, window.box, _read) if root else []

    def _is_shown(self, handle: wintypes.HWND) -> bool:
        cloaked = wintypes.DWORD()
        self._dwm.DwmGetWindowAttribute(handle, _DWMWA_CLOAKED, ctypes.byref(cloaked), ctypes.sizeof(cloaked))
        return bool(
            self._user.IsWindowVisible(handle) and not self._user.IsIconic(handle) and not cloaked.value
        )

    def _window(self, number: int) -> Window:
        handle, rect, pid = wintypes.HWND(number), wintypes.RECT(), wintypes.DWORD()
        self._dwm.DwmGetWindowAttribute(
            handle, _DWMWA_EXTENDED_FRAME_BOUNDS, ctypes.byref(rect), ctypes.sizeof(rect)
        )
        self._user.GetWindowThreadProcessId(handle, ctypes.byref(pid))
        title, path = ctypes.create_unicode_buffer(1024), ctypes.create_unicode_buffer(1024)
        self._user.GetWindowTextW(handle, title, len(title))
        process = wintypes.HANDLE(self._kernel.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid))
        self._kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(wintypes.DWORD(len(path))))
        self._kernel.CloseHandle(process)
        box = rect.left, rect.top, rect.right - rect.left, rect.bottom - rect.top
        return Window(number, Path(path.value).stem, title.value, box, pid.value)


def _read(control: Any) -> tuple[Element, list[Any]] | None:
    try:
        return None if control.IsOffscreen else (_element(control), control.GetChildren())
    except COMError:  # it went away during the walk
        return None


def _element(control: Any) -> Element:
    native, rect = control.ControlTypeName.removesuffix("Control"), control.BoundingRectangle
    role = "password" if control.IsPassword else _ROLES.get(native, native.lower())
    value = control.GetPattern(uiautomation.PatternId.ValuePattern) if role == "textbox" else None
    toggle = control.GetPattern(uiautomation.PatternId.TogglePattern)
    choice = control.GetPattern(uiautomation.PatternId.SelectionItemPattern) if role == "radio" else None
    return Element(
        label=control.Name.strip(),
        box=(rect.left, rect.top, rect.width(), rect.height()),
        role=role,
        value=value.Value if value else None,
        enabled=control.IsEnabled,
        checked=choice.IsSelected
        if choice
        else bool(toggle and toggle.ToggleState == uiautomation.ToggleState.On),
        focused=control.HasKeyboardFocus,
    )
