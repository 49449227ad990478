"""Makes a gesture with Playwright, on the very element that was checked, and knows the way back."""

import mimetypes
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from handraise.agent_runtime.browser.dom import PageElement
from handraise.agent_runtime.browser.runner import PageRunner
from handraise.agent_runtime.browser.shown import PageShown
from handraise.agent_runtime.browser.targets import Targets, reason
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import GuiError, ScreenChanged
from handraise.agent_runtime.guarding.gui import OTHER_CONTENT
from handraise.agent_runtime.guarding.history import WayBack
from handraise.agent_runtime.guarding.model import Undone
from handraise.model.form import as_text


class InputDriver:
    def __init__(self, runner: PageRunner, targets: Targets) -> None:
        self._runner, self._targets, self._do = runner, targets, runner.finish

    def make(self, gesture: Action, element: PageElement | None, shown: PageShown) -> WayBack:
        page, text = self._runner.page, as_text(gesture.text)
        if gesture.kind == "goto":
            earlier = page.url
            self._do(page.goto(text))
            arrived = page.url
            return _safely(lambda: self._go_back(page, earlier, arrived))
        if gesture.kind == "press":
            self._do((element.handle if gesture.target and element else page.keyboard).press(gesture.keys))
            return None
        assert element is not None
        if gesture.kind == "type":
            self._do(element.handle.fill(text) if gesture.target else page.keyboard.insert_text(text))
            return self._restoring(element, lambda: element.handle.fill(element.value))
        if gesture.kind == "select":
            labels = [label for label, _ in element.options]
            self._do(element.handle.select_option(index=labels.index(text)))
            earlier = [n for n, label in enumerate(labels) if label == element.value][:1]
            return self._restoring(element, lambda: element.handle.select_option(index=earlier))
        if gesture.kind == "upload":
            return self._upload(gesture, element, shown)
        self._click(gesture, element, shown)
        return None

    def _click(self, gesture: Action, element: PageElement, shown: PageShown) -> None:
        now, box = self._targets.describe(element), self._do(element.handle.bounding_box())
        if now is None or box is None:
            raise ScreenChanged(OTHER_CONTENT)
        how = {
            "position": {axis: now.at[n] - box[axis] - now.border[n] for n, axis in enumerate("xy")},
            "button": "right" if gesture.kind == "right_click" else "left",
            "click_count": 2 if gesture.kind == "double_click" else 1,
        }
        disarm, swallowed = shown.arm(element), False
        try:
            self._do(element.handle.click(**how))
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
