"""Makes a gesture with Playwright, on the very element that was checked, and knows the way back."""

import mimetypes
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from handraise.agent_runtime.browser.dom import Dom, PageElement
from handraise.agent_runtime.browser.entry import enter
from handraise.agent_runtime.browser.runner import PageRunner
from handraise.agent_runtime.browser.shown import PageShown
from handraise.agent_runtime.browser.targets import Targets, reason
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import GuiError, ScreenChanged
from handraise.agent_runtime.guarding.gui import OTHER_CONTENT
from handraise.agent_runtime.guarding.history import WayBack
from handraise.agent_runtime.guarding.model import Undone, overlap
from handraise.agent_runtime.guarding.runner import until
from handraise.model.form import as_text

_NOTCH = 100  # pixels
_DRAG_STEPS = 12


class InputDriver:
    def __init__(self, runner: PageRunner, dom: Dom, targets: Targets) -> None:
        self._dom, self.downloaded = dom, ""  # the file that the last goto gave
        self._runner, self._targets, self._do = runner, targets, runner.finish

    def make(self, gesture: Action, element: PageElement | None, shown: PageShown) -> WayBack:
        page, text = self._runner.page, as_text(gesture.text)
        if gesture.kind == "goto":
            return self._goto(page, text)
        if gesture.kind == "press":
            self._do((element.handle if gesture.target and element else page.keyboard).press(gesture.keys))
            return None
        assert element is not None
        if gesture.kind == "type":
            is_one = enter(self._runner, self._dom, element, text, over=gesture.target is not None)
            return self._restoring(element, lambda: element.handle.fill(element.value)) if is_one else None
        if gesture.kind == "select":
            self._do(element.handle.select_option(index=[*map(element.option_names.index, gesture.options)]))
            earlier = [number for number, each in enumerate(element.options) if each.selected]
            return self._restoring(element, lambda: element.handle.select_option(index=earlier))
        if gesture.kind == "upload":
            return self._upload(gesture, element, shown)
        if gesture.kind == "scroll":
            self._do(page.mouse.move(*self._now(element).at))
            self._do(page.mouse.wheel(0, gesture.down * _NOTCH))
        elif gesture.kind == "drag":
            self._drag(gesture, element, shown)
        else:
            self._click(gesture, element, shown)
        return None

    def _goto(self, page: Any, url: str) -> WayBack:
        earlier, self.downloaded = page.url, ""

        def note(download: Any) -> None:
            self.downloaded = download.suggested_filename

        page.on("download", note)
        try:
            self._do(page.goto(url))
        except Error as error:
            # Playwright calls a download a failed navigation, and may tell of the file only afterwards.
            seconds = self._targets.patience if "Download is starting" in error.message else 0.3
            if not until(lambda: self.downloaded, seconds, self._runner.sleep):
                raise
            return None
        finally:
            page.remove_listener("download", note)
        arrived = page.url
        return _safely(lambda: self._go_back(page, earlier, arrived))

    def _now(self, element: PageElement, *, scroll: bool = False) -> PageElement:
        if (now := self._targets.describe(element, scroll=scroll)) is None:
            raise ScreenChanged(OTHER_CONTENT)
        return now

    def _on_face(self, element: PageElement) -> tuple[Any, dict[str, float]]:
        """What a person would press for it, and where on that."""
        now, face = self._now(element), self._dom.handle(element.frame, "face", element.handle).as_element()
        if (box := self._do(face.bounding_box())) is None:
            raise ScreenChanged(OTHER_CONTENT)
        return face, {axis: now.at[n] - box[axis] - now.border[n] for n, axis in enumerate("xy")}

    def _click(self, gesture: Action, element: PageElement, shown: PageShown) -> None:
        face, position = self._on_face(element)
        button = "right" if gesture.kind == "right_click" else "left"
        count = 2 if gesture.kind == "double_click" else 1
        self._armed(
            gesture, element, shown, lambda: face.click(position=position, button=button, click_count=count)
        )

    def _drag(self, gesture: Action, element: PageElement, shown: PageShown) -> None:
        mouse, drop = self._runner.page.mouse, gesture.to
        assert isinstance(drop, PageElement)
        face, position = self._on_face(element)
        self._do(face.hover(position=position))
        # A place is fixed now, since what is there may move with the pointer, as a slider's parts do.
        end = self._now(drop).at if drop.pin else None
        try:
            self._armed(gesture, element, shown, mouse.down)
            if end is None and not overlap(drop.box, (0, 0, *shown.screen.resolution)):
                x, y = self._now(element).at
                self._do(mouse.move(x, y + _DRAG_STEPS, steps=2))  # It is picked up before the page moves.
                self._now(drop, scroll=True)
            end = end or self._now(drop).at
            self._do(mouse.move(*end, steps=_DRAG_STEPS))
            self._do(mouse.move(*end))  # A drop needs a second move over its target.
        finally:
            self._do(mouse.up())

    def _armed(
        self, gesture: Action, element: PageElement, shown: PageShown, press: Callable[[], Any]
    ) -> None:
        disarm, swallowed = shown.arm(element), False
        try:
            self._do(press())
        finally:
            with suppress(Error):  # the click has led to another page
                swallowed = self._do(disarm.evaluate("(disarm) => disarm()"))
        if swallowed is None:
            raise GuiError("The click was sent, but it did not reach the target's frame.")
        if swallowed:
            shown.change(gesture, seen=True)  # so that the next card can say what changed
            raise ScreenChanged(OTHER_CONTENT)

    def _upload(self, gesture: Action, element: PageElement, shown: PageShown) -> WayBack:
        files = [
            {
                "name": name,
                "mimeType": mimetypes.guess_type(name)[0] or "application/octet-stream",
                "buffer": data,
            }
            for name, data in gesture.files
        ]
        if element.role == "file":
            self._do(element.handle.set_input_files(files))
            return (
                None
                if element.value
                else self._restoring(element, lambda: element.handle.set_input_files([]))
            )
        choosing = self._runner.page.expect_file_chooser(timeout=max(1, self._targets.patience * 1000))
        with self._runner.enter(choosing) as chooser:
            self._click(gesture, element, shown)
        self._do(self._do(chooser.value).set_files(files))
        return None

    def _restoring(self, before: PageElement, put_back: Callable[[], Any]) -> WayBack:
        def value() -> str | None:
            now = self._targets.describe(before)
            return now.value if now else None

        made = value()

        def restore() -> Undone:
            if made is None or before.value is None:
                return Undone(False, "The field's earlier value could not be read, so it cannot be put back.")
            if value() != made:
                return Undone(False, "The field has changed or gone since then, so it was left alone.")
            self._do(put_back())
            if value() != before.value:
                return Undone(False, "The field did not take its earlier value back. Check it by hand.")
            return Undone(True, "The field has its earlier value again.")

        return _safely(restore)

    def _go_back(self, page: Any, earlier: str, arrived: str) -> Undone:
        if page.url != arrived:
            return Undone(False, "The browser has gone on to another page, so it was left there.")
        self._do(page.go_back())
        if page.url != earlier:
            return Undone(False, "Going back led to another page than the earlier one.")
        return Undone(True, "The earlier page is open again.")


def _safely(way_back: Callable[[], Undone]) -> WayBack:
    def run() -> Undone:
        try:
            return way_back()
        except Error as error:
            raise GuiError(reason(error)) from None

    return run
