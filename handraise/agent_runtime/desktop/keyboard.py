"""Reading and writing the field that has the focus.

Text goes in through the clipboard: key events drop Chinese, and depend on the layout and the input method.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from handraise.agent_runtime.desktop.input import InputDriver
from handraise.agent_runtime.desktop.screen import ScreenReader
from handraise.agent_runtime.guarding import pixels
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.model import Element
from handraise.agent_runtime.guarding.runner import until


class Keyboard:
    def __init__(self, sight: ScreenReader, driver: InputDriver, modifier: str) -> None:
        self._sight, self._driver, self._modifier = sight, driver, modifier

    def focused_field(self) -> Element | None:
        field = self._sight.focused()
        return field if field and field.role in ("textbox", "password") else None

    def read(self) -> str | None:
        """None where it is unknown: an empty field and one that refuses to be copied look the same."""
        if field := self.focused_field():
            return field.value
        marker = uuid4().hex
        with self._borrowed_clipboard(marker):
            self._command("a")
            self._command("c")
            copied = until(lambda: self._driver.clipboard() not in (marker, ""), min(2, self._sight.patience))
            return self._driver.clipboard() if copied else None

    def write(self, text: str, *, replace: bool, paste: bool) -> None:
        if replace:
            self._command("a")
            self._driver.press("backspace")
        if not text:
            self._sight.settle()
        elif paste:
            self._paste(text, replace)
        else:
            for character in text:
                self._driver.press(
                    "space" if character == " " else "shift+" * character.isupper() + character
                )
            self._sight.settle()

    def _paste(self, text: str, emptied: bool) -> None:
        if emptied:
            until(lambda: not ((field := self.focused_field()) and field.value), min(2, self._sight.patience))
        before, field = self._sight.settle(), self.focused_field()
        box = before.window.box if before.window else (0, 0, *before.resolution)

        def arrived() -> bool:
            if field and field.value is not None:
                now = self.focused_field()
                return now is None or now.value != field.value
            return not pixels.is_still(before, self._sight.capture(), box)

        # The application fetches the text when it gets to it. Until then the old content must stay away.
        with self._borrowed_clipboard(text):
            self._command("v")
            if not until(arrived, self._sight.patience):
                raise GuiError(
                    "The text did not appear. Check that the target is a field that can be edited;"
                    " if it refuses pasting, use paste=False."
                )
            self._sight.settle()

    def _command(self, key: str) -> None:
        self._driver.press(f"{self._modifier}+{key}")

    @contextmanager
    def _borrowed_clipboard(self, text: str) -> Iterator[None]:
        held = self._driver.clipboard()
        try:
            self._driver.copy(text)
            if not until(lambda: self._driver.clipboard() == text, self._sight.patience):
                raise GuiError("The clipboard did not take the text. Another program may be holding it.")
            yield
        finally:
            self._driver.copy(held)
