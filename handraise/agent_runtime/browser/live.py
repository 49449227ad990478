"""A page in a person's hands: its frames go out, and their mouse and keys come in."""

import base64
import io
import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PIL import Image
from playwright.sync_api import Error

from handraise.agent_runtime.browser.dom import Dom
from handraise.agent_runtime.browser.hosts import HostFilter, Hosts, host_of, url_of, without_login
from handraise.agent_runtime.browser.runner import CLOSED, PageRunner
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.live.link import LARGEST, QUALITY, Link
from handraise.agent_runtime.guarding.model import Secret
from handraise.model import screen
from handraise.model.request import Box
from handraise.model.screen import Prompt

_CAST = {"format": "jpeg", "quality": QUALITY, "maxWidth": LARGEST, "maxHeight": LARGEST}
_STILL_SECONDS = 0.4
_NOTICE_SECONDS = 6
_STEP_MS = 5000
_MOST_KEYS = 100  # Up to here a paste is typed, so that it fills a row of boxes.


class Camera:
    """Chromium sends a frame whenever the page changes. Any other browser is asked for screenshots."""

    def __init__(self, runner: PageRunner, page: Any, show: Callable[["Camera", bytes], None]) -> None:
        self.page, self._do, self._show = page, runner.finish, show
        self.size = (0.0, 0.0)  # in CSS pixels
        self.changed_at = 0.0
        self._last, self._is_confirmed, self._session = b"", True, None
        self._do(page.bring_to_front())
        browser = page.context.browser
        if browser is None or browser.browser_type.name == "chromium":
            with suppress(Error):  # a persistent context of another browser
                self._session = self._do(page.context.new_cdp_session(page))
        if self._session:
            self._session.on("Page.screencastFrame", runner.handler(lambda frame: self._receive(frame)))
            self._do(self._session.send("Page.startScreencast", _CAST))

    def refresh(self) -> None:
        if self._session is None:
            options = {"type": "jpeg", "quality": QUALITY, "scale": "css", "caret": "initial"}
            jpeg = self._do(self.page.screenshot(timeout=_STEP_MS, **options))
            self._pass_on(jpeg, Image.open(io.BytesIO(jpeg)).size)
        elif not self._is_confirmed and time.monotonic() > self.changed_at + _STILL_SECONDS:
            # Chromium drops frames when it is ahead, the last one too. A new start gives the present one.
            self._is_confirmed = True
            self._do(self._session.send("Page.stopScreencast"))
            self._do(self._session.send("Page.startScreencast", _CAST))

    def close(self) -> None:
        self._show = lambda *_: None
        if self._session:
            with suppress(Error):
                self._do(self._session.detach())

    def _receive(self, frame: dict[str, Any]) -> None:
        facts = frame["metadata"]
        scale = facts["pageScaleFactor"] or 1
        self._pass_on(
            base64.b64decode(frame["data"]), (facts["deviceWidth"] / scale, facts["deviceHeight"] / scale)
        )
        with suppress(Error):
            assert self._session is not None
            self._do(self._session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]}))

    def _pass_on(self, jpeg: bytes, size: tuple[float, float]) -> None:
        if jpeg != self._last:
            now = time.monotonic()
            # Only in a burst can one have been dropped. A caret's blink is none.
            self._is_confirmed = self._is_confirmed and now > self.changed_at + _STILL_SECONDS
            self._last, self.size, self.changed_at = jpeg, size, now
            self._show(self, jpeg)


class PageLive:
    def __init__(self, runner: PageRunner, hosts: Hosts, dom: Dom, fence: HostFilter, link: Link) -> None:
        hosts.require(runner.page.url)
        self._runner, self._hosts, self._dom, self._fence, self._link = runner, hosts, dom, fence, link
        self._do = runner.finish
        self.visited: list[str] = []
        self._pages: list[Any] = []
        self._listeners: list[tuple[Any, str, Callable[..., Any]]] = []
        self._camera: Camera | None = None
        # That of the latest frame. It may have stopped, as while the person's page reconnects.
        self._shown_by: Camera | None = None
        self._held: set[str] = set()
        self._typed_in: set[Any] = set()
        self._numbers = itertools.count(1)
        self._prompt: Prompt | None = None
        self._picker: Any = None
        self._pointer: tuple[Any, tuple[float, float]] | None = None
        self._frame_host, self._blocked, self._kept_out = "", len(fence.blocked), ("", 0.0)
        self._adopt(runner.page)
        for each in runner.page.context.pages:
            if self._do(each.opener()) in self._pages:
                self._adopt(each)

    def refresh(self, *, is_busy: bool) -> float:
        self._runner.handle_events()
        if self._pages[0].is_closed():
            raise GuiError(CLOSED)
        page = self._page if self._link.is_watched else None
        with suppress(Error):  # a pop-up that has just closed
            if self._camera and self._camera.page != page:
                self._stop_camera()
            if page and not self._camera:
                self._camera = Camera(self._runner, page, self._show)
            if self._camera:
                self._camera.refresh()
        self._tell()
        if self._camera is None:
            return 0.1
        return 0.01 if is_busy else 0.05

    def perform(self, given: screen.Input) -> None:
        page = self._page
        # What was aimed at one page must not land on the next, which the person has not seen yet.
        if not (self._permits(page.url) and self._shown_by and self._shown_by.page == page):
            return
        with suppress(Error):
            match given:
                case screen.Pointer():
                    self._point(page, given, self._place(given))
                case screen.Wheel(right=right, down=down):
                    self._move(page, self._place(given))
                    self._do(page.mouse.wheel(right, down))
                case screen.Key(key, modifiers) if self._may_type(page):
                    names = ["ControlOrMeta" if each == "Control" else each for each in modifiers]
                    self._do(page.keyboard.press("+".join([*names, key])))
                case screen.Text(text) if self._may_type(page):
                    by_keys = len(text) <= _MOST_KEYS and text.isprintable()
                    self._do(page.keyboard.type(text) if by_keys else page.keyboard.insert_text(text))
                case screen.Respond() if self._picker and self._prompt and self._prompt.id == given.prompt:
                    self._pick(self._prompt, given.value)
                case screen.Navigate("close") if page != self._pages[0]:
                    self._do(page.close())
                case screen.Navigate("back" | "reload" as to):
                    go = page.go_back if to == "back" else page.reload
                    self._do(go(wait_until="commit", timeout=_STEP_MS))

    def release(self) -> None:
        while self._held:
            with suppress(Error):
                self._do(self._page.mouse.up(button=self._held.pop()))

    def secret(self, text: str) -> Secret:
        return Secret(text, None, (0, 0, 0, 0))

    def close(self) -> list[Box]:
        self.release()
        self._stop_camera()
        for page, event, listener in self._listeners:
            page.remove_listener(event, listener)
        for frame in self._typed_in:
            with suppress(Error):
                self._dom.call(frame, "watchTyping", False)
        return []

    @property
    def _page(self) -> Any:
        """The latest pop-up that is still open."""
        return next((each for each in reversed(self._pages) if not each.is_closed()), self._pages[0])

    def _adopt(self, page: Any) -> None:
        self._pages.append(page)
        self._navigated(page.main_frame)
        listeners: dict[str, Callable[..., Any]] = {
            "popup": lambda popup: self._adopt(popup),
            "framenavigated": lambda frame: self._navigated(frame),
            "dialog": self._runner.handler(lambda dialog: self._ask(dialog)),
            # With a listener no chooser opens, and so the agent's files stay out of reach.
            "filechooser": lambda _: self._keep_out("files"),
        }
        for event, listener in listeners.items():
            page.on(event, listener)
            self._listeners.append((page, event, listener))

    def _navigated(self, frame: Any) -> None:
        if frame.parent_frame is None:
            self._frame_host = ""
            self._visit(frame.url)

    def _visit(self, url: str) -> None:
        if self._hosts.allows(url) and host_of(url) not in self.visited:
            self.visited.append(host_of(url))

    def _show(self, camera: Camera, jpeg: bytes) -> None:
        if self._hosts.allows(camera.page.url):
            self._shown_by = camera
            self._tell()  # first, so that no page is ever seen under the address of the one before it
            self._link.show(jpeg)

    def _stop_camera(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            camera.close()
        self._link.show(None)

    def _tell(self) -> None:
        if len(self._fence.blocked) > self._blocked:
            self._blocked = len(self._fence.blocked)
            self._keep_out(host_of(self._fence.blocked[-1]))
        page, (kept_out, since) = self._page, self._kept_out
        status = screen.Status(
            address=without_login(page.url)[:2000],
            host=host_of(page.url),
            frame=self._frame_host,
            is_popup=page != self._pages[0],
            kept_out=kept_out if time.monotonic() < since + _NOTICE_SECONDS else "",
            prompt=self._prompt,
        )
        self._link.tell(status)

    def _keep_out(self, what: str) -> None:
        self._kept_out = what, time.monotonic()

    def _permits(self, url: str) -> bool:
        if not (is_allowed := self._hosts.allows(url)):
            self._keep_out(host_of(url) or url[:40])
        return is_allowed

    def _enters(self, frame: Any) -> bool:
        """Whether this frame may be worked. The person is told if it is another site's."""
        if not self._permits(url := url_of(frame)):
            return False
        self._visit(url)
        self._frame_host = "" if host_of(url) == host_of(frame.page.url) else host_of(url)
        return True

    def _place(self, given: screen.Pointer | screen.Wheel) -> tuple[float, float]:
        assert self._shown_by is not None
        width, height = self._shown_by.size
        return min(given.x * width, width - 1), min(given.y * height, height - 1)

    def _move(self, page: Any, place: tuple[float, float]) -> None:
        if self._pointer != (page, place):  # A move takes a whole frame, even to where the pointer is.
            self._do(page.mouse.move(*place))
            self._pointer = page, place

    def _point(self, page: Any, given: screen.Pointer, place: tuple[float, float]) -> None:
        self._move(page, place)
        how = {"button": given.button, "click_count": given.clicks}
        if given.phase == "up" and given.button in self._held:
            self._held.remove(given.button)
            self._do(page.mouse.up(**how))
        elif given.phase == "down":
            # One question to the page is enough for most presses, and each more delays them.
            is_plain = self._dom.call(page.main_frame, "isPlain", *place)
            frame, hit = (page.main_frame, None) if is_plain else self._dom.at(place, page)
            if not self._enters(frame):
                return
            if hit and (picker := self._dom.call(frame, "picker", hit)):
                picker["options"] = [tuple(each) for each in picker["options"]]
                self._picker, self._prompt = hit, Prompt(next(self._numbers), **picker)
                self._do(hit.focus())
            else:
                self._held.add(given.button)
                self._do(page.mouse.down(**how))

    def _may_type(self, page: Any) -> bool:
        frame = self._dom.focused(page)[0]
        if is_allowed := self._enters(frame):
            self._typed_in.add(frame)
            self._dom.call(frame, "watchTyping", True)
        return is_allowed

    def _pick(self, prompt: Prompt, value: str | None) -> None:
        picker, self._picker, self._prompt = self._picker, None, None
        if value is None:
            return
        if prompt.kind != "select":
            self._do(picker.fill(value, timeout=_STEP_MS))
        elif value in (str(place) for place, (_, is_enabled) in enumerate(prompt.options) if is_enabled):
            self._do(picker.select_option(index=int(value), timeout=_STEP_MS))

    def _ask(self, dialog: Any) -> None:
        """The press that opened it does not return until it closes, so the waiting is done here."""
        prompt = Prompt(next(self._numbers), dialog.type, dialog.message[:2000], dialog.default_value[:2000])
        self._picker, self._prompt, pause = None, prompt, self._runner.signal()
        self._tell()
        while prompt.id not in self._link.responses and not self._link.is_over():
            pause.wait(0.05)
        response, self._prompt = self._link.responses.pop(prompt.id, None), None
        self._tell()
        with suppress(Error):  # a listener of the agent's own was quicker
            is_accepted = response is not None and response.value is not None
            self._do(dialog.accept(response.value) if response and is_accepted else dialog.dismiss())
