"""A desktop in a person's hands. They see and reach only the allowed windows, as the agent does."""

import time
from contextlib import suppress
from functools import reduce

from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.guarding import pixels
from handraise.agent_runtime.guarding.action import can_be_keyed
from handraise.agent_runtime.guarding.errors import Aborted, GuiError
from handraise.agent_runtime.guarding.live.link import Link
from handraise.agent_runtime.guarding.live.screen import ends_word
from handraise.agent_runtime.guarding.model import Point, Screen, Secret, Window, overlap, union
from handraise.model import screen
from handraise.model.request import Box

_NOTCH = 100  # pixels that a browser reports for one notch of the wheel
_NOTICE_SECONDS = 6


class DesktopLive:
    def __init__(self, desktop: Desktop, link: Link) -> None:
        self._desktop, self._driver, self._link = desktop, desktop._driver, link
        self.visited: list[str] = []
        self._size, self._wheel = (1, 1), 0.0
        self._held: set[str] = set()
        self._typed_in: dict[int, Window] = {}
        self._window: Window | None = None  # the last that was typed in
        self._before: Screen | None = None  # the screen before the latest word
        self._is_typing = False
        self._kept_out = "", 0.0

    def refresh(self, *, is_busy: bool) -> float:
        if not self._link.is_watched:
            self._link.show(None)
            return 0.5
        now, (kept_out, since) = self._desktop.capture(), self._kept_out
        self._size, front = (
            now.resolution,
            now.window if now.window and self._desktop.allows(now.window) else None,
        )
        kept_out = kept_out if time.monotonic() < since + _NOTICE_SECONDS else ""
        self._link.tell(screen.Status(f"{front.app}: {front.title}" if front else "", kept_out=kept_out))
        self._link.show(now.image)
        return 0.02 if is_busy else 0.25

    def perform(self, given: screen.Input) -> None:
        if isinstance(given, screen.Text) and not self._is_typing:
            self._before, self._is_typing = self._desktop.capture(), True
        elif ends_word(given):
            self._is_typing = False
        try:
            match given:
                case screen.Pointer():
                    self._point(given)
                case screen.Wheel() if self._move(given):
                    self._wheel += given.down / _NOTCH
                    if notches := int(self._wheel):
                        self._wheel -= notches
                        self._driver.turn(notches)
                case screen.Key(key, modifiers) if self._may_type():
                    self._press(key, list(modifiers))
                case screen.Text(text) if self._may_type():
                    self._type(text)
        except Aborted:
            raise
        except GuiError:
            pass

    def release(self) -> None:
        while self._held:
            with suppress(Aborted):
                self._driver.hold(self._held.pop(), False)

    def secret(self, text: str) -> Secret:
        """Where an application has no tree, the text is where the pixels changed as it was typed."""
        if self._window is None or self._before is None:
            return Secret(text, None, (0, 0, 0, 0))
        box = self._window.box
        changed = pixels.spots(self._before, self._desktop.capture(), box)
        return Secret(text, self._window, reduce(union, changed) if changed else box)

    def close(self) -> list[Box]:
        self.release()
        boxes = []
        for window in (each for each in self._desktop.windows() if each.id in self._typed_in):
            tree = self._desktop.elements(window, ocr=False)
            boxes += [each.box for each in tree if each.value] if tree else [window.box]
        return [part for box in boxes if (part := overlap(box, (0, 0, *self._size)))]

    def _reaches(self, window: Window | None, *, tell: bool = True) -> bool:
        is_allowed = window is not None and self._desktop.allows(window)
        if window and tell and not is_allowed:
            self._kept_out = window.app, time.monotonic()
        elif window and tell and window.app not in self.visited:
            self.visited.append(window.app)
        return is_allowed

    def _move(self, given: screen.Pointer | screen.Wheel, *, tell: bool = False) -> bool:
        # Never into a corner, which is how someone at the machine stops the agent.
        x, y = (
            min(max(round(n * most), 2), most - 3)
            for n, most in zip((given.x, given.y), self._size, strict=True)
        )
        point: Point = x, y
        if is_allowed := self._reaches(self._desktop.window_at(point), tell=tell):
            self._driver.move(self._desktop._native(point))
        return is_allowed

    def _point(self, given: screen.Pointer) -> None:
        """A drag that leaves the allowed windows stays at its last place in them, and drops there."""
        is_allowed = self._move(given, tell=given.phase == "down")
        if given.phase == "down" and is_allowed:
            self._held.add(given.button)
            self._driver.hold(given.button, True)
        elif given.phase == "up" and given.button in self._held:
            self._held.remove(given.button)
            self._driver.hold(given.button, False)

    def _may_type(self) -> bool:
        front = self._desktop.foreground()
        if front is None or not self._reaches(front):
            return False
        self._window = self._typed_in[front.id] = front
        return True

    def _press(self, key: str, modifiers: list[str]) -> None:
        # These belong to the window manager, and lead to other windows.
        is_global = "Alt" in modifiers or (modifiers and key != "F" and key.startswith(("Escape", "F")))
        if is_global and "*" not in self._desktop.allow:
            self._kept_out = "+".join([*modifiers, key]), time.monotonic()
            return
        names = [self._desktop._system.modifier if each == "Control" else each for each in modifiers]
        name = {" ": "space", "+": "plus"}.get(key, key.removeprefix("Arrow"))
        self._driver.press("+".join([*names, name]), pause=False)

    def _type(self, text: str) -> None:
        if not can_be_keyed(text):
            self._desktop._keyboard.write(text, replace=False, paste=True)
            return
        for character in text:
            if self._may_type():  # A key may have brought another window up.
                self._press(character, ["Shift"] * character.isupper())
