"""Tools and resources that show a model the desktop, redacted as it would be for a card."""

import re
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from mcp.server.mcpserver import Image, MCPServer

from handraise.agent_runtime.desktop.guard import Guard
from handraise.agent_runtime.desktop.shown import line_of
from handraise.agent_runtime.guarding.model import Element, Window, overlap
from handraise.agent_runtime.guarding.redactor import legible
from handraise.agent_runtime.mcp.replies import Reply, add_tool
from handraise.model.request import Box
from handraise.privacy.detectors import is_secret_name, mask_personal, mask_secrets
from handraise.privacy.masking import HIDDEN
from handraise.redaction.lines import Placed
from handraise.util import exact_json

# What the last list of elements held back, and gave instead. A click's reply names its element too.
_withheld: WeakKeyDictionary[Guard, dict[str, str]] = WeakKeyDictionary()


def for_model(guard: Guard, text: str) -> str:
    withheld = _withheld.get(guard, {})
    for label in sorted(withheld, key=len, reverse=True):
        if label in text:
            text = withheld[label].join(re.split(rf"(?a)(?<!\w){re.escape(label)}(?!\w)", text))
    return _masked(guard, text)


def _masked(guard: Guard, text: str) -> str:
    text, session = guard.asker.without_secrets(text), guard.client._session
    if session.redact is False:
        return text
    for pattern in session.redact_patterns:
        text = re.sub(pattern, HIDDEN, text)
    return mask_personal(mask_secrets(text))


def described(guard: Guard, elements: list[Element]) -> list[Reply]:
    """A name is known only among its neighbours, as in a screenshot, so all are searched together."""
    personal = guard.asker.redactor.find([line_of(each) for each in elements if each.role != "document"])
    replies, withheld = [], {}
    for each in elements:
        facts: Reply = msgspec.to_builtins(each) | {"label": _masked(guard, each.label)}
        if each.value:
            facts["value"] = HIDDEN if is_secret_name(each.label) else _masked(guard, each.value)
        name, text = ("value", each.value) if each.value else ("label", each.label)
        own = [box for box in personal if box[1::2] == each.box[1::2] and overlap(box, each.box)]
        if own and text and facts[name] == text:
            facts[name] = withheld[text] = HIDDEN if each.value else _rest_of_label(each, own)
        replies.append({"id": each.id} | facts)
    _withheld[guard] = withheld
    return replies


def _rest_of_label(element: Element, covered: list[Box]) -> str:
    """The model must still tell "Call ••••" from "Delete ••••"."""
    line = line_of(element)
    rest = legible(replace(line, centres=Placed(line).centres), covered)
    return rest if HIDDEN in rest else HIDDEN


def add_observing_tools(server: MCPServer, guard: Guard) -> None:
    desktop = guard.desktop

    def window(each: Window) -> Reply:
        title = for_model(guard, each.title)
        return {"app": each.app, "title": title, "box": each.box, "allowed": desktop.allows(each)}

    def screenshot() -> list[Any]:
        """The screen now, grey outside the allowed windows. All coordinates are pixels of this picture."""
        guard.asker.require_screen()
        screen = desktop.settle()
        shot = guard.screenshot(screen)
        facts = {
            "at": screen.at,
            "resolution": screen.resolution,
            "scale": screen.scale,
            "foreground": screen.window and window(screen.window),
            "scanned_for_personal_data": shot.scanned,
        }
        return [Image(data=shot.png, format="png"), exact_json.dumps(facts)]

    def list_elements() -> Reply:
        """The foreground window's controls and text, with ids and boxes (x, y, width, height)."""
        guard.asker.require_screen()
        front = desktop.foreground()
        found = desktop.elements(front)
        elements = described(guard, found)
        return {"foreground": front and window(front), "elements": elements}

    def get_state() -> Reply:
        """The foreground window, all windows and applications, the pointer and the last action."""
        guard.asker.require_screen()
        state = desktop.state
        return {
            "foreground": state.window and window(state.window),
            "windows": [window(each) for each in desktop.windows()],
            "applications": desktop.applications(),
            "pointer": state.pointer,
            "last_action": state.last_action and for_model(guard, state.last_action),
        }

    def get_clipboard() -> Reply:
        """The text on the clipboard."""
        guard.asker.require_screen()
        return {"text": for_model(guard, desktop.clipboard())}

    for tool in (screenshot, list_elements, get_state, get_clipboard):
        add_tool(server, tool, read_only=True)

    @server.resource("desktop://screen", mime_type="image/png", description="The screen now, redacted.")
    def screen() -> bytes:
        return guard.screenshot().png

    @server.resource("desktop://state", mime_type="application/json", description=get_state.__doc__)
    def state() -> str:
        return exact_json.dumps(get_state())
