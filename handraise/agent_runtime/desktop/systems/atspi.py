"""Linux's accessibility tree, AT-SPI, read over D-Bus."""

import os
from typing import Any, NamedTuple

from jeepney import DBusAddress, DBusErrorResponse, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

from handraise.agent_runtime.desktop.systems.tree import walk
from handraise.agent_runtime.guarding.model import Element, Window, overlap
from handraise.model.request import Box

_ROLES = {
    "push button": "button", "toggle button": "button", "entry": "textbox", "spin button": "textbox",
    "password text": "password", "check box": "checkbox", "radio button": "radio", "combo box": "combobox",
    "menu item": "menuitem", "page tab": "tab", "static": "text", "label": "text", "alert": "dialog",
    "check menu item": "menuitem", "radio menu item": "menuitem", "popup menu": "menu",
    "table cell": "cell", "document web": "document",
}  # fmt: skip
# Bits of AtspiStateType.
_CHECKED, _EDITABLE, _FOCUSABLE, _FOCUSED, _SENSITIVE, _SHOWING = (1 << bit for bit in (4, 7, 11, 12, 24, 25))
_REPLY_SECONDS = 10.0


class _Node(NamedTuple):
    bus: str
    path: str
    zoom: float = 1.0  # screen pixels for each unit of the node's coordinates


def elements(window: Window, owner: Window | None, address: str) -> list[Element]:
    """`owner` is the window that a popup belongs to, and `address` what the display advertises, if any."""
    try:
        address = os.environ.get("AT_SPI_BUS_ADDRESS") or address or _session_address()
        if not address:
            return []
        with open_dbus_connection(address) as connection:
            return _Tree(connection).elements(owner or window, window.box if owner else None)
    except (OSError, DBusErrorResponse):  # no accessibility service, or an application that hangs
        return []


def _session_address() -> str:
    if "DBUS_SESSION_BUS_ADDRESS" not in os.environ:
        return ""
    with open_dbus_connection() as session:
        return str(_Tree(session).call(_Node("org.a11y.Bus", "/org/a11y/bus"), "org.a11y.Bus.GetAddress"))


def _is_item_of(popup: Box, element: Element) -> bool:
    inside = overlap(element.box, popup) == element.box
    return inside and element.role in ("menuitem", "menu", "list item") and element.box[2] > popup[2] / 2


class _Tree:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._chromium = False

    def call(self, node: _Node, method: str, signature: str | None = None, *body: object) -> Any:
        interface, _, name = (method if method.startswith("org.") else f"org.a11y.atspi.{method}").rpartition(
            "."
        )
        message = new_method_call(DBusAddress(node.path, node.bus, interface), name, signature, body)
        return unwrap_msg(self._connection.send_and_get_reply(message, timeout=_REPLY_SECONDS))[0]

    def _property(self, node: _Node, interface: str, name: str) -> Any:
        return self.call(
            node, "org.freedesktop.DBus.Properties.Get", "ss", f"org.a11y.atspi.{interface}", name
        )[1]

    def _children(self, node: _Node, zoom: float = 1.0) -> list[_Node]:
        return [_Node(bus, path, zoom) for bus, path in self.call(node, "Accessible.GetChildren")]

    def elements(self, window: Window, popup: Box | None) -> list[Element]:
        daemon = _Node("org.freedesktop.DBus", "/org/freedesktop/DBus")
        frames = [
            (app, frame, extents)
            for app in self._children(_Node("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root"))
            if self.call(daemon, "org.freedesktop.DBus.GetConnectionUnixProcessID", "s", app.bus)
            == window.pid
            for frame in self._children(app)
            if (extents := self.call(frame, "Component.GetExtents", "u", 0))[2] > 0
        ]
        if not frames:
            return []

        def misfit(entry: tuple[_Node, _Node, Any]) -> tuple[bool, float]:
            _, frame, (x, y, width, _) = entry
            zoom = window.box[2] / width
            named = self._property(frame, "Accessible", "Name").startswith(window.title)
            return not named, abs(x * zoom - window.box[0]) + abs(y * zoom - window.box[1])

        app, frame, extents = min(frames, key=misfit)
        self._chromium = self._property(app, "Application", "ToolkitName") == "Chromium"
        # Toolkits report scaled units. Scales come in steps of 5%, which absorbs a window's border.
        zoom = round(window.box[2] / extents[2] * 20) / 20
        if popup is None:
            return walk(frame._replace(zoom=zoom), window.box, self._read)
        # GTK and Qt list a menu's items in the window beneath, among the very elements that it hides.
        x, y, width, height = popup
        around = (x - width, y - height, 3 * width, 3 * height)
        found = [each for _, top, _ in frames for each in walk(top._replace(zoom=zoom), around, self._read)]
        return list(dict.fromkeys(each for each in found if _is_item_of(popup, each)))

    def _read(self, node: _Node) -> tuple[Element, list[_Node]] | None:
        try:
            state = self.call(node, "Accessible.GetState")[0]
            if not state & _SHOWING:
                return None
            native = self.call(node, "Accessible.GetRoleName")
            role = _ROLES.get(native, native)
            if native in ("text", "section") and state & _EDITABLE and state & _FOCUSABLE:
                role = "textbox"
            # Chromium reports its own controls in scaled units, but a page's in pixels.
            zoom = 1.0 if self._chromium and role == "document" else node.zoom
            x, y, width, height = (round(n * zoom) for n in self.call(node, "Component.GetExtents", "u", 0))
            element = Element(
                label=self._property(node, "Accessible", "Name").strip(),
                box=(x, y, width, height),
                role=role,
                value=self.call(node, "Text.GetText", "ii", 0, -1) if role == "textbox" else None,
                enabled=bool(state & _SENSITIVE),
                checked=bool(state & _CHECKED),
                focused=bool(state & _FOCUSED),
            )
            return element, self._children(node, zoom)
        except DBusErrorResponse:  # it went away during the walk
            return None
