"""The mouse, the keyboard and the clipboard. Nothing else imports pyautogui, which brings GPL packages."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import pyperclip

from handraise.agent_runtime.guarding.errors import Aborted, GuiError
from handraise.agent_runtime.guarding.model import Point

_ALIASES = {"control": "ctrl", "cmd": "command", "super": "win", "meta": "win", "plus": "+"}
_CLICK_GAP = 0.03  # seconds; Chromium sees no double click in two presses of the same millisecond


class InputDriver:
    def __init__(self) -> None:
        # Unused here, and it exits the process where tkinter is missing.
        sys.modules.setdefault("mouseinfo", None)  # type: ignore[arg-type]
        with redirect_stdout(sys.stderr):
            import pyautogui

        self._gui = pyautogui

    @contextmanager
    def _abortable(self) -> Iterator[None]:
        try:
            yield
        except self._gui.FailSafeException:
            raise Aborted(
                "The pointer is in a corner of the screen, which is how a person stops the agent."
                " Move it away to go on."
            ) from None

    def pointer(self) -> Point:
        x, y = self._gui.position()
        return x, y

    def click(self, point: Point, button: str = "left", clicks: int = 1) -> None:
        with self._abortable():
            if sys.platform == "darwin" and clicks == 2:
                from handraise.agent_runtime.desktop.systems.macos import double_click

                self._gui.moveTo(*point)
                double_click(point)
            else:
                self._gui.click(*point, button=button, clicks=clicks, interval=_CLICK_GAP * (clicks - 1))

    def scroll(self, point: Point, down: int) -> None:
        with self._abortable():
            self._gui.moveTo(*point)
            self.turn(down)
            time.sleep(self._gui.PAUSE)

    def turn(self, down: int) -> None:
        with self._abortable():
            # Windows counts in 120ths of a notch.
            self._gui.scroll(-down * (120 if sys.platform == "win32" else 1), _pause=False)

    def move(self, point: Point) -> None:
        with self._abortable():
            self._gui.moveTo(*point, _pause=False)

    def hold(self, button: str, is_down: bool) -> None:
        with self._abortable():
            (self._gui.mouseDown if is_down else self._gui.mouseUp)(button=button, _pause=False)

    def drag(self, start: Point, end: Point) -> None:
        with self._abortable():
            self._gui.moveTo(*start)
            self._gui.dragTo(*end, duration=0.3, button="left")

    def chord(self, keys: str) -> list[str]:
        """The keys of "ctrl+s". pyautogui skips one that it does not know, which would make another chord."""
        names = [_ALIASES.get(name, name) for name in keys.lower().replace(" ", "").split("+")]
        for name in names:
            if not self._gui.isValidKey(name):
                raise GuiError(
                    f"There is no key {name!r} on this system. Write keys like enter, esc, tab, f5, pagedown,"
                    " ctrl+s or ctrl+plus; use type for text."
                )
        return names

    def press(self, keys: str, *, pause: bool = True) -> None:
        with self._abortable():
            self._gui.hotkey(*self.chord(keys), _pause=pause)

    def clipboard(self) -> str:
        return _xclip("-o") if sys.platform == "linux" else str(pyperclip.paste())

    def copy(self, text: str) -> None:
        if sys.platform == "linux":
            _xclip("-i", text)
        else:
            pyperclip.copy(text)


def _xclip(direction: str, text: str = "") -> str:
    # Not pyperclip: after a copy xclip stays alive, and would hold our stdout open for as long.
    try:
        done = subprocess.run(
            ["xclip", "-selection", "clipboard", direction],
            input=text.encode(),
            stdout=subprocess.PIPE if direction == "-o" else subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=20,
        )
    except FileNotFoundError:
        raise GuiError("Typing and the clipboard need xclip. Install it: apt install xclip") from None
    except subprocess.TimeoutExpired:
        raise GuiError("The application that holds the clipboard does not answer. Close it.") from None
    return (done.stdout or b"").decode(errors="replace")
