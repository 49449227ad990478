"""A Playwright page as a guard uses it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from msgspec.structs import replace
from playwright.sync_api import Error

from handraise.agent_runtime.browser import covering
from handraise.agent_runtime.browser.dom import Dom, Focus, PageElement
from handraise.agent_runtime.browser.hosts import HostFilter, Hosts, host_of, url_of
from handraise.agent_runtime.browser.input import InputDriver
from handraise.agent_runtime.browser.live import PageLive
from handraise.agent_runtime.browser.runner import PageRunner
from handraise.agent_runtime.browser.shown import PageShown
from handraise.agent_runtime.browser.targets import Targets, reason
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import ElementNotFound, GuiError, ScreenChanged
from handraise.agent_runtime.guarding.history import History, Undo
from handraise.agent_runtime.guarding.live.link import Link
from handraise.agent_runtime.guarding.model import Element, Point, Screen, Secret, Target, Undone, fold
from handraise.agent_runtime.guarding.redactor import Redactor
from handraise.agent_runtime.guarding.runner import Runner, until
from handraise.model.form import as_text
from handraise.model.request import Box
from handraise.redaction import PreparedScreenshot

T = TypeVar("T")


class PageGui:
    def __init__(self, runner: PageRunner, allow: Sequence[str] | None, patience: float) -> None:
        self.runner: Runner = runner
        self._runner, self._hosts = runner, Hosts(allow)
        self._dom = Dom(runner, self._hosts)
        self._targets = Targets(self._dom, runner, self._hosts, patience)
        self._tools = runner, self._hosts, self._dom, self._targets
        self._driver, self._history = InputDriver(runner, self._dom, self._targets), History()
        self.fence = HostFilter(self._hosts, runner)

    @property
    def patience(self) -> float:
        return self._targets.patience

    def settle(self) -> Screen:
        return self.look().screen

    def look(self, targets: Sequence[Target] = ()) -> PageShown:
        def show() -> PageShown:
            found = [self._targets.resolve(each, scroll=n == 0) for n, each in enumerate(targets)]
            for each in found:
                if not each.box[2]:
                    raise ElementNotFound(f"{each.mention} is hidden.")
            return PageShown(self._tools, found)

        return self._steadily(show)

    def aim(
        self, gesture: Action, watch: Sequence[Target] | None, ignore: Sequence[Target]
    ) -> tuple[PageShown, Action]:
        def show() -> tuple[PageShown, Action]:
            if gesture.kind == "goto":
                shown = PageShown(self._tools, (), watch, ignore)
                shown.destination = self._destination(as_text(gesture.text))
                return shown, replace(gesture, text=shown.destination)
            element = self._element(gesture)
            drop = None if gesture.to is None else self._drop(gesture.to)
            shown = PageShown(self._tools, [each for each in (element, drop) if each], watch, ignore)
            aimed = replace(gesture, target=None if gesture.target is None else element, to=drop)
            if element and gesture.kind == "select":
                aimed = replace(aimed, options=_options(element, gesture.options or [as_text(gesture.text)]))
            return shown, aimed

        return self._steadily(show)

    def arguments(self, aimed: Action) -> dict[str, Any]:
        files = [f"{name} ({len(data):,} bytes, SHA-256 {_digest(data)})" for name, data in aimed.files]
        own: dict[str, dict[str, Any]] = {
            "press": {"keys": aimed.keys},
            "select": {"value": aimed.options[0] if len(aimed.options) == 1 else list(aimed.options)},
            "scroll": {"down": aimed.down},
            "drag": {"to": (aimed.to.label or str(aimed.to.center)) if aimed.to else ""},
            "upload": {"files": files},
            "goto": {"url": aimed.text},
        }
        return own.get(aimed.kind, {})

    def resolve(self, target: Target) -> Element:
        return self._steadily(lambda: self._targets.resolve(target))

    def pointed(self, point: Point) -> Element:
        return self.resolve(point)

    def perform(self, gesture: Action, shown: PageShown, undo: Undo | None) -> str:
        element = next((each for each in shown.targets if isinstance(each, PageElement)), None)
        url = shown.destination or url_of(element.frame if element else self._runner.page.main_frame)
        summary, earlier = gesture.summary(element, host_of(url) or "the page"), len(self.fence.blocked)
        own = undo and (lambda: self._runner.finish(undo()))
        try:
            with self._undismissed(element.frame if element else self._runner.page.main_frame):
                self._history.do(summary, lambda: self._driver.make(gesture, element, shown), own)
        except ScreenChanged:
            self._history.forget_last()
            raise
        except Error as error:
            if gesture.kind == "goto" and "ERR_ABORTED" in error.message and self.fence.blocked[earlier:]:
                self._hosts.require(self.fence.blocked[-1])
            raise GuiError(reason(error)) from None
        if gesture.kind == "goto" and self._driver.downloaded:
            summary = f"{summary}, which downloaded {self._driver.downloaded!r}"
        stopped = ", ".join(dict.fromkeys(map(host_of, self.fence.blocked[earlier:])))
        return f"{summary}; the allow-list kept out {stopped}" if stopped else summary

    @contextmanager
    def _undismissed(self, frame: Any) -> Iterator[None]:
        watch, question = self._dom.handle(frame, "watchPrompts"), None
        try:
            yield
        finally:
            with suppress(Error):  # it has led to another page
                question = self._runner.finish(watch.evaluate("(stop) => stop()"))
        if question is not None:
            raise GuiError(
                f"The page asked {question[:200]!r}, and that was dismissed."
                " To go on, accept it in a listener for Playwright's dialog event."
            )

    def shows(self, text: str) -> bool:
        with suppress(Error):  # between two pages
            blocks = self._dom.read(Focus(), geometry=False)[0].blocks
            return any(fold(text) in fold(each.text) for each in blocks if not each.quiet)
        return False

    def holds(self, goal: Any) -> bool:
        if isinstance(goal, str):
            return self.shows(goal)
        if not (callable(goal) or hasattr(goal, "all")):
            raise GuiError(f"until is a {type(goal).__name__}. Give a text, a locator or a function.")
        do = self._runner.finish
        with suppress(Error):  # between two pages
            return (
                bool(do(goal())) if callable(goal) else any(do(each.is_visible()) for each in do(goal.all()))
            )
        return False

    def live(self, link: Link) -> PageLive:
        return PageLive(self._runner, self._hosts, self._dom, self.fence, link)

    def undo_last_action(self) -> Undone:
        return self._history.undo()

    def redact(
        self, screen: covering.PageScreen, mask: Sequence[Box], secrets: Sequence[Secret], redactor: Redactor
    ) -> PreparedScreenshot:
        return self._runner.compute(
            lambda: covering.redact(screen, mask, [e.text for e in secrets], redactor)
        )

    def _steadily(self, look: Callable[[], T]) -> T:
        """A page that is loading takes its document away under a reading, which is then made again."""
        self.fence.put_up()
        failure = ""

        def attempt() -> list[T]:
            nonlocal failure
            try:
                return [look()]
            except Error as error:
                failure = reason(error)
                if self._runner.page.is_closed():
                    raise GuiError("The page is closed.") from None
                return []

        if not (found := until(attempt, self.patience, self._runner.sleep)):
            raise GuiError(f"The page cannot be read. {failure}")
        return found[0]

    def _element(self, gesture: Action) -> PageElement | None:
        if gesture.target is None:
            frame, holder = self._dom.focused()
            self._hosts.require(url_of(frame))
            element = self._targets.of(frame, holder, scroll=True) if holder else None
        else:
            element = self._within_reach(gesture.target, gesture.kind)
        if element and element.href.startswith("http") and gesture.kind in ("click", "double_click"):
            self._hosts.require(element.href)
        name = element.label if element else "What has the focus"
        if gesture.kind == "type" and not (element and element.entry):
            hint = " Use select." if element and element.options else ""
            raise GuiError(f"{name!r} is no text field.{hint}")
        return element

    def _drop(self, target: Target) -> PageElement:
        """It is not scrolled to, since the drag starts elsewhere."""
        if not (drop := self._targets.resolve(target)).box[2]:
            raise ElementNotFound(f"{drop.mention} is hidden.")
        return drop

    def _within_reach(self, target: Target, kind: str) -> PageElement:
        """It gets `patience` to appear from under a spinner or a transition."""
        failure = ElementNotFound()

        def attempt() -> PageElement | None:
            nonlocal failure
            element = self._targets.resolve(target, scroll=True)
            try:
                return self._targets.aimed_at(element, kind)
            except ElementNotFound as error:
                failure = error
                return None

        if (element := until(attempt, self.patience, self._runner.sleep)) is None:
            raise failure
        return element

    def _destination(self, url: str) -> str:
        """As the browser reads it, so that the URL that is shown is the one that is opened."""
        whole: str | None = self._dom.call(self._runner.page.main_frame, "absolute", url)
        if not (whole and whole.startswith(("http:", "https:", "file:"))):
            raise GuiError(
                f"{url[:100]!r} is no address of a page. Write it like https://example.com/orders."
            )
        self._hosts.require(whole)
        return whole


def _options(element: PageElement, wanted: Sequence[str]) -> tuple[str, ...]:
    """The name of the one option that each label or value means."""
    names, found = element.option_names, []
    if not names:
        raise GuiError(f"{element.mention} is no <select>. Click it, and then the option.")
    if len(wanted) > 1 and not element.multiple:
        raise GuiError(f"{element.mention} takes only one option.")
    for each in wanted:
        fitting = {name: it for name, it in zip(names, element.options, strict=True) if name == each} or {
            name: it for name, it in zip(names, element.options, strict=True) if it.value == each
        }
        if len(fitting) != 1:
            raise ElementNotFound(
                f"{each!r} is not one option of {element.mention}: {', '.join(names[:20])}."
            )
        ((name, option),) = fitting.items()
        if not option.enabled:
            raise ElementNotFound(f"The option {name!r} of {element.mention} is disabled.")
        found.append(name)
    return tuple(found)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
