"""An action as data, so that it can be shown to a person before it is done."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.model import Element, Target
from handraise.model.form import as_text

Kind = Literal[
    "click", "double_click", "right_click", "type", "press", "scroll", "drag", "select", "upload", "goto"
]

MOST_NOTCHES = 100


def can_be_keyed(text: str) -> bool:
    """Whether it arrives intact key by key, whatever the keyboard's layout."""
    return all(each.isascii() and (each.isalnum() or each in " .-") for each in text)


class Action(Struct, frozen=True):
    kind: Kind
    target: Target | None = None  # for type and press, None is wherever the focus is
    text: str | int | Decimal = ""  # to type; in a browser also the option to select, or the URL to go to
    keys: str = ""
    down: int = 0  # notches of the wheel; negative is up
    to: Target | None = None
    paste: bool = True
    files: tuple[tuple[str, bytes], ...] = ()  # to upload: each one's name and content
    options: tuple[str, ...] = ()  # to select, where there are several

    def summary(self, element: Element | None, place: str) -> str:
        """Without the typed text, which may be a secret."""
        what = {"press": f"press {self.keys}", "scroll": f"scroll {self.down}"}.get(self.kind, self.kind)
        where = (f" {element.label!r}" if element.label else f" at {element.center}") if element else ""
        return f"{what.replace('_', ' ')}{where} in {place}"

    def __post_init__(self) -> None:
        if self.target is None and self.kind not in ("type", "press", "goto"):
            raise GuiError(f"{self.kind} needs a target: an element, its id, a point or a box.")
        if self.kind == "drag" and self.to is None:
            raise GuiError("drag needs to=, the place to drop at.")
        if self.kind == "scroll" and not 0 < abs(self.down) <= MOST_NOTCHES:
            raise GuiError(f"Scroll by 1 to {MOST_NOTCHES} notches; a negative number goes up.")
        if not self.paste and not can_be_keyed(as_text(self.text)):
            raise GuiError(
                "Key by key, only ASCII letters, digits, spaces, dots and hyphens arrive intact."
                " Leave paste on for other text."
            )
