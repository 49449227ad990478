"""Windows on X11, with or without a window manager."""

import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from Xlib import X, Xatom
from Xlib.display import Display
from Xlib.error import BadDrawable, BadWindow, DisplayError

from handraise.agent_runtime.desktop.systems import atspi
from handraise.agent_runtime.guarding.errors import NoDisplay
from handraise.agent_runtime.guarding.model import Element, Point, Window, contains
from handraise.model.request import Box

_GONE = (BadWindow, BadDrawable)  # a window may close at any moment


class X11:
    modifier = "ctrl"

    def __init__(self) -> None:
        if "XAUTHORITY" not in os.environ and not (Path.home() / ".Xauthority").exists():
            os.environ["XAUTHORITY"] = os.devnull  # python3-xlib insists on a file, even an empty one
        try:
            with redirect_stdout(sys.stderr):  # it prints a warning, and stdout may be MCP's wire
                self._display = Display()
        except DisplayError as error:
            raise NoDisplay(f"{error}. Check DISPLAY, or run: xvfb-run COMMAND") from None
        self._root = self._display.screen().root

    def close(self) -> None:
        self._display.close()

    def scale(self) -> float:
        found = re.search(r"^Xft\.dpi:\s*([\d.]+)", self._text(self._root, "RESOURCE_MANAGER"), re.MULTILINE)
        return float(found[1]) / 96 if found else 1.0

    def windows(self) -> list[Window]:
        return [window for _, _, window in self._stack() if min(window.box[2:]) > 1]

    def window_at(self, point: Point) -> Window | None:
        return next((window for _, frame, window in self._stack() if contains(frame, point)), None)

    def foreground(self) -> Window | None:
        focus = self._display.get_input_focus().focus
        if focus == X.PointerRoot or focus == self._root:
            pointer = self._root.query_pointer()
            return self.window_at((pointer.root_x, pointer.root_y))
        if focus == X.NONE:
            return None
        try:
            while (parent := focus.query_tree().parent) != self._root:
                focus = parent
        except _GONE:
            return None
        return next((w for top, _, w in self._stack() if top == focus.id and min(w.box[2:]) > 1), None)

    def elements(self, window: Window) -> list[Element]:
        owner = None
        if self._is_popup(window):
            others = (each for each in self.windows() if each.pid == window.pid and not self._is_popup(each))
            owner = next(others, None)
        return atspi.elements(window, owner, self._text(self._root, "AT_SPI_BUS"))

    def _is_popup(self, window: Window) -> bool:
        try:
            handle = self._display.create_resource_object("window", window.id)
            return bool(handle.get_attributes().override_redirect)
        except _GONE:
            return False

    def _stack(self) -> list[tuple[int, Box, Window]]:
        """Topmost first: each top-level window's id, its box with the frame, and the window inside."""
        stack = []
        for top in reversed(self._root.query_tree().children):
            try:
                attributes = top.get_attributes()
                if attributes.map_state == X.IsViewable and attributes.win_class == X.InputOutput:
                    stack.append((top.id, self._box(top), self._window(self._client(top) or top)))
            except _GONE:
                continue
        # A menu or a tooltip often has no class. Its id says which connection, so which application, made it.
        mask = ~self._display.display.info.resource_id_mask
        named = {window.id & mask: window for _, _, window in stack if window.app}
        makers = [window if window.app else named.get(window.id & mask, window) for _, _, window in stack]
        return [
            (top, frame, replace(window, app=maker.app, pid=maker.pid, frame=window.frame or frame))
            for (top, frame, window), maker in zip(stack, makers, strict=True)
        ]

    def _client(self, handle: Any, depth: int = 3) -> Any:
        if self._text(handle, "WM_CLASS"):
            return handle
        children = handle.query_tree().children if depth else []
        return next(filter(None, (self._client(child, depth - 1) for child in children)), None)

    def _window(self, handle: Any) -> Window:
        pid = handle.get_full_property(self._display.get_atom("_NET_WM_PID"), Xatom.CARDINAL)
        x, y, width, height = self._box(handle)
        # What lies beneath shows through the shadow that GTK draws inside its window.
        shadow = handle.get_full_property(self._display.get_atom("_GTK_FRAME_EXTENTS"), Xatom.CARDINAL)
        left, right, top, bottom = map(int, shadow.value) if shadow else (0, 0, 0, 0)
        return Window(
            handle.id,
            self._text(handle, "WM_CLASS").rstrip("\0").rpartition("\0")[2],
            self._text(handle, "_NET_WM_NAME") or self._text(handle, "WM_NAME"),
            (x, y, width, height),
            int(pid.value[0]) if pid else None,
            (x + left, y + top, width - left - right, height - top - bottom) if left or top else None,
        )

    def _box(self, handle: Any) -> Box:
        size, corner = handle.get_geometry(), self._root.translate_coords(handle, 0, 0)
        return corner.x, corner.y, size.width, size.height

    def _text(self, handle: Any, name: str) -> str:
        # One long read: python3-xlib decodes each part by itself, and so can split a character.
        found = handle.get_property(self._display.get_atom(name), X.AnyPropertyType, 0, 1 << 16)
        value = found.value if found else ""
        return value if isinstance(value, str) else bytes(value).decode(errors="replace")
