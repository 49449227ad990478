"""The half of a desktop that acts, within an allow-list, and takes actions back where it can."""

from collections.abc import Sequence
from contextlib import suppress

from handraise.agent_runtime.desktop.input import InputDriver
from handraise.agent_runtime.desktop.keyboard import Keyboard
from handraise.agent_runtime.desktop.screen import ScreenReader
from handraise.agent_runtime.guarding import pixels
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import ElementNotFound, GuiError, NotAllowed
from handraise.agent_runtime.guarding.history import History, Undo, WayBack
from handraise.agent_runtime.guarding.model import Element, Point, Screen, State, Target, Undone, Window
from handraise.model.form import as_text


class Desktop(ScreenReader):
    """One screen, its mouse and its keyboard. Nothing here asks anyone; `Guard` does.

    `allow` names the applications that may be seen and acted on, or is ["*"]. `monitor` counts from 1,
    and 0 is all of them in one picture. `patience` is how many seconds an application gets to react. `ocr`
    is the default of `elements`.
    """

    def __init__(
        self, allow: Sequence[str], *, monitor: int = 0, patience: float = 5, ocr: bool | None = None
    ) -> None:
        super().__init__(allow, monitor=monitor, patience=patience, ocr=ocr)
        self._driver = InputDriver()
        self._keyboard = Keyboard(self, self._driver, self._system.modifier)
        self._history = History()

    @property
    def state(self) -> State:
        with self._lock:
            return State(self.foreground(), self._point(self._driver.pointer()), self._history.last_action)

    @property
    def undoable(self) -> str | None:
        """The action that `undo_last_action` would try to take back, if it knows a way."""
        return self._history.undoable

    def clipboard(self) -> str:
        return self._driver.clipboard()

    def click(self, target: Target, *, undo: Undo | None = None) -> State:
        return self.perform(Action("click", target), undo=undo)

    def double_click(self, target: Target, *, undo: Undo | None = None) -> State:
        return self.perform(Action("double_click", target), undo=undo)

    def right_click(self, target: Target, *, undo: Undo | None = None) -> State:
        return self.perform(Action("right_click", target), undo=undo)

    def type(
        self, text: str, *, into: Target | None = None, paste: bool = True, undo: Undo | None = None
    ) -> State:
        """Replace the content of the field `into`, or without one, insert at the caret."""
        return self.perform(Action("type", into, text=text, paste=paste), undo=undo)

    def press(self, keys: str, *, on: Target | None = None, undo: Undo | None = None) -> State:
        """One key or chord, such as "enter" or "ctrl+s". `on` is clicked first."""
        return self.perform(Action("press", on, keys=keys), undo=undo)

    def scroll(self, down: int, *, at: Target, undo: Undo | None = None) -> State:
        return self.perform(Action("scroll", at, down=down), undo=undo)

    def drag(self, target: Target, to: Target, *, undo: Undo | None = None) -> State:
        return self.perform(Action("drag", target, to=to), undo=undo)

    def permit(self, action: Action) -> Window:
        """The window that the action would reach. Raises if it cannot or may not be done."""
        if action.kind in ("select", "upload", "goto"):
            raise GuiError(f"{action.kind} is an action of handraise.browser. On a desktop, click and type.")
        if action.kind == "press":
            self._driver.chord(action.keys)
        if action.to is not None:
            self._allowed(self.window_at(self.locate(action.to).center))
        if action.target is None:
            return self._allowed(self.foreground())
        return self._allowed(self.window_at(self.locate(action.target).center))

    def perform(self, action: Action, *, undo: Undo | None = None) -> State:
        with self._lock:
            element = None if action.target is None else self.locate(action.target)
            if element and not element.enabled and action.kind != "scroll":
                raise GuiError(f"{element.mention} is disabled.")
            window = self.permit(_by_place(action, element))
            self._history.do(
                action.summary(element, window.app), lambda: self._do(action, element, window), undo
            )
            return self.state

    def undo_last_action(self) -> Undone:
        """Take back the latest action that still stands. One that cannot be undone blocks earlier ones."""
        with self._lock:
            return self._history.undo()

    def _allowed(self, window: Window | None) -> Window:
        if window is None:
            raise NotAllowed("No window is there to take this action. Aim at an allowed application.")
        if window.is_overlay:
            raise NotAllowed("That is Handraise's overlay, which only a person may use.")
        if not self.allows(window):
            raise NotAllowed(
                f"The application {window.app!r} is not on the allow-list ({', '.join(self.allow)})."
            )
        return window

    def _do(self, action: Action, element: Element | None, window: Window) -> WayBack:
        if action.kind in ("type", "press"):
            if element:
                self._focus(element.center, window)
            if action.kind == "type":
                return self._type(action, element, window)
            self._driver.press(action.keys)
            return None
        assert element is not None
        point = self._native(element.center)
        if action.kind == "scroll":
            before = self.settle()
            self._driver.scroll(point, action.down)
            return lambda: self._scroll_back(before, element.center, action.down, window)
        if action.to is not None:
            self._driver.drag(point, self._native(self.locate(action.to).center))
        else:
            button = "right" if action.kind == "right_click" else "left"
            self._driver.click(point, button, clicks=2 if action.kind == "double_click" else 1)
        return None

    def _focus(self, point: Point, window: Window) -> None:
        self._require_at(point, window)
        self._driver.click(self._native(point))
        # The click may have opened something else, which the keys would then go to.
        if self._allowed(self.settle().window).id != window.id:
            raise GuiError(f"Another window than {window.title!r} has the focus, so no key was sent.")

    def _require_at(self, point: Point, window: Window) -> None:
        if self._allowed(self.window_at(point)) != window:
            raise GuiError(f"The window {window.title!r} has moved, closed or gone on to another page.")

    def _type(self, action: Action, element: Element | None, window: Window) -> WayBack:
        field = self._keyboard.focused_field()
        earlier = self._keyboard.read() if element or field else None
        self._keyboard.write(as_text(action.text), replace=element is not None, paste=action.paste)
        field = self._keyboard.focused_field()
        place = field or element
        typed = field.value if field else as_text(action.text)
        # An editor marks unsaved changes in its title.
        window = self.foreground() or window
        if earlier is None or place is None:
            return lambda: Undone(
                False, "The field's earlier value could not be read, so it cannot be put back."
            )

        def restore() -> Undone:
            with suppress(ElementNotFound):
                self._focus(self.locate(place).center if field else place.center, window)
                if (self._keyboard.read() or "") == typed:
                    self._keyboard.write(earlier, replace=True, paste=True)
                    if (self._keyboard.read() or "") == earlier:
                        return Undone(True, "The field has its earlier value again.")
                    return Undone(False, "The field did not take its earlier value back. Check it by hand.")
            return Undone(
                False, "The field has changed or gone since the text was typed, so it was left alone."
            )

        return restore

    def _scroll_back(self, before: Screen, point: Point, down: int, window: Window) -> Undone:
        self._require_at(point, window)
        # Notch by notch, since the scroll may have ended early at the end of the page.
        for notches in range(abs(down) + 1):
            if notches:
                self._driver.scroll(self._native(point), -1 if down > 0 else 1)
            if pixels.alignment(before, self.settle(), _without_scroll_bar(window, before.scale)):
                return Undone(True, "The view is back where it was.")
        self._driver.scroll(self._native(point), down)
        return Undone(
            False, "Scrolling back did not bring up the earlier view, so the scroll was made again."
        )


def _without_scroll_bar(window: Window, scale: float) -> tuple[int, int, int, int]:
    x, y, width, height = window.box
    return x, y, max(1, width - round(20 * scale)), height


def _by_place(action: Action, element: Element | None) -> Action:
    """The action with its target as a bare box, which needs no second look-up."""
    return Action(action.kind, element and element.box, keys=action.keys, down=action.down, to=action.to)
