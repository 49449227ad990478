"""What a person was shown of a page, and whether it is still there."""

import io
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from msgspec.structs import replace
from PIL import Image
from playwright.sync_api import Error

from handraise.agent_runtime.browser.changes import Change, Comparison
from handraise.agent_runtime.browser.covering import PageScreen, text_line
from handraise.agent_runtime.browser.dom import Block, Dom, PageElement
from handraise.agent_runtime.browser.hosts import Hosts, host_of, url_of, without_login
from handraise.agent_runtime.browser.runner import PageRunner
from handraise.agent_runtime.browser.targets import Targets
from handraise.agent_runtime.guarding import pixels
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import ElementNotFound, GuiError
from handraise.agent_runtime.guarding.figures import TIME, is_money, timeless
from handraise.agent_runtime.guarding.gui import CALM, OTHER_CONTENT, OTHER_WINDOW
from handraise.agent_runtime.guarding.model import Element, Screen, Target, Window, contains, overlap
from handraise.agent_runtime.guarding.redactor import Redactor, legible
from handraise.agent_runtime.guarding.runner import until
from handraise.model.request import Box
from handraise.privacy.masking import HIDDEN


class PageShown:
    def __init__(
        self,
        tools: tuple[PageRunner, Hosts, Dom, Targets],
        targets: Sequence[PageElement] = (),
        watch: Sequence[Target] | None = None,
        ignore: Sequence[Target] = (),
    ) -> None:
        self._runner, self._hosts, self._dom, self._finder = tools
        self._page, self._anchors, self._watch, self._ignore = self._runner.page, list(targets), watch, ignore
        self.targets: list[Element] = list(targets)
        self.highlight: list[Box] = []
        self.destination = ""  # of a goto
        self._frame = targets[0].frame if targets else self._page.main_frame
        focus = self._finder.focus(targets, watch, ignore)
        self._memory = focus.memory
        if watch and not (focus.watch or focus.watch_boxes):
            raise GuiError("watch names nothing that is on the page.")
        # The page runs on. What the screenshot shows was there before it or after it, so both are covered.
        (before, self._parts), at = self._dom.read(focus, geometry=True), datetime.now(UTC)
        self._urls = self._current_urls()
        image = self._image()
        after = self._dom.read(focus, geometry=False)[0]
        is_still = (before.blocks, before.pictures) == (after.blocks, after.pictures)
        readings = (before,) if is_still else (before, self._dom.read(focus, geometry=True)[0])
        for each in targets:
            now = self._finder.describe(each)
            if now is None or (each.box[2] and not contains(each.box, now.center)):
                raise Error("The target keeps moving, so a screenshot cannot mark it.")
        self.window: Window | None = Window(0, host_of(self._page.url), before.title, (0, 0, *image.size))
        self._screen = PageScreen(image, at, 1, self.window, (), readings)
        self.screen: Screen = self._screen
        self._reading, self._comparison = before, Comparison(before.blocks, at.timestamp())
        self._changes: list[Change] = []
        self._hidden: list[Box] = []
        self._seen = True

    def context(self, say: Callable[[str], str]) -> dict[str, str]:
        page, frame = map(self._public, self._urls)
        context = {say("Page"): page} | ({say("Frame"): frame} if frame != page else {})
        if len(self.targets) == 1:
            context[say("Element")] = f"{self.targets[0].role} “{self.targets[0].label}”"
        return context | ({say("Leads to"): self._public(self._href)} if self._href else {})

    def signals(self) -> dict[str, str]:
        url = self.destination or self._urls[1]
        role = self.targets[0].role if self.targets else ""
        place = {"url": self._public(url), "host": host_of(url), "window": self._reading.title}
        return place | {"role": role, "href": self._public(self._href)}

    def around(self, covered: Sequence[Box], redactor: Redactor) -> list[str]:
        found, own = self._screen.found, {box for boxes in self._screen.found.values() for box in boxes}
        masks = [box for box in covered if not any(overlap(box, each) == box for each in own)]
        self._hidden = [*covered, *(box for line in self._reading.lines for box in found.get(id(line), []))]
        texts = [
            " ".join(legible(text_line(line), [*masks, *found.get(id(line), [])]) for line in lines)
            for block, lines in groupby(self._reading.lines, lambda line: line.block)
            if block is not None
        ]
        # A field's text starts with its label, which stands beside it as well.
        labels = {
            text.removeprefix("☑ ").removeprefix("☐ ").partition(": ")[0] for text in texts if _is_field(text)
        }
        return [text for text in texts if _is_field(text) or text.rstrip(":：") not in labels]

    def contents(self) -> list[Element] | None:
        if not self._hosts.allows(self._urls[0]):
            return None
        blocks = [each for each in self._reading.blocks if each.seen and not each.quiet and min(each.box[2:])]
        found = [Element(label=each.text, box=each.box, role="text", source="dom") for each in blocks]
        for frame in self._dom.read(self._finder.focus([], None, ()), geometry=False)[1]:
            for handle in self._dom.handles(frame, "dialogs"):
                dialog = self._finder.of(frame, handle)
                if overlap(dialog.box, (0, 0, *self.screen.resolution)):
                    buttons = self._dom.handles(frame, "buttons", handle)
                    found += [
                        dialog,
                        *(replace(self._finder.of(frame, e), parent=dialog.id) for e in buttons),
                    ]
        return found

    def observe(self) -> None:
        """Nothing to do: the check itself tells what moves."""

    def change(self, gesture: Action, *, seen: bool) -> str | None:
        why = None

        def holds() -> bool:
            nonlocal why
            try:
                why = self._change(gesture, seen)
            except Error:  # the document went away under the check
                why = OTHER_WINDOW
            return why is None

        # A second look, however slow the first: only two can show that something keeps moving.
        return None if holds() or until(holds, CALM, self._runner.sleep) else why

    def arm(self, target: PageElement) -> Any:
        """Makes the click itself look once more. Calling the handle says whether it found a change."""

        def matters(block: Block) -> bool:
            amount = is_money(block.text) and (block.seen or block.around) and self._counts(block, self._seen)
            return amount or block.zone in ("watched", "near")

        part, shown = self._parts[target.frame], {timeless(each.text) for each in self._reading.blocks}
        texts = [each.text for each in part.blocks if matters(each) and timeless(each.text) in shown]
        return self._dom.handle(target.frame, "arm", part.options, part.url, texts, TIME)

    def differences(self) -> tuple[list[str], list[str]]:
        def told(block: Block) -> str:
            return HIDDEN if any(overlap(block.box, box) for box in self._hidden) else block.text

        gone, come = ([told(b) for pair in self._changes if (b := pair[n]) and not b.quiet] for n in (0, 1))
        return gone, come

    def find_again(self, element: Element) -> Element:
        return self._finder.resolve(element)

    def _change(self, gesture: Action, seen: bool) -> str | None:
        self._seen = seen
        if gesture.kind == "goto" and self._watch is None:
            return None  # it leaves this page, whatever is on it
        intact = self._is_intact(gesture)
        focus = self._finder.focus(self._anchors, self._watch, self._ignore)
        focus.memory = self._memory
        reading, self._parts = self._dom.read(focus, geometry=False)
        if self._current_urls() != self._urls:
            return OTHER_WINDOW
        changes = self._comparison.changes(reading.blocks)
        self._changes = [pair for pair in changes if any(self._counts(each, seen) for each in pair if each)]
        if self._changes or not intact:
            return OTHER_CONTENT
        if drawn := [each.box for each in self._reading.pictures if each.watched]:
            now = Screen(self._image(), self.screen.at, 1, None)
            if not all(pixels.alignment(self.screen, now, box) for box in drawn):
                return OTHER_CONTENT
        return None

    def _counts(self, block: Block, seen: bool) -> bool:
        """A rule saw only the text around the target, and `watch` stands in for the rest of the page."""
        if block.zone in ("watched", "near") or any(overlap(block.box, box) for box in self.highlight):
            return True
        return self._watch is None and (seen or block.around)

    def _is_intact(self, gesture: Action) -> bool:
        """Whether the target is the same element, in the same state, and within reach."""
        target = next((each for each in self.targets if isinstance(each, PageElement)), None)
        if gesture.target is None and gesture.kind != "goto":
            frame, holder = self._dom.focused()
            if target is None or holder is None:
                return target is None and holder is None
            if frame != target.frame or not self._dom.call(frame, "isSame", holder, target.handle):
                return False
        if target is None:
            return True
        if isinstance(drop := gesture.to, PageElement):
            there = self._finder.describe(drop)
            if there is None or _state(there) != _state(drop):
                return False
        now = self._finder.describe(target, scroll=True)
        if now is None or _state(now) != _state(target):
            return False
        try:
            return gesture.target is None or self._finder.aimed_at(now, gesture.kind) is now
        except ElementNotFound:
            return False

    def _current_urls(self) -> tuple[str, ...]:
        """The page's, and that of the frame that holds the target."""
        parts = [(each, self._parts.get(each)) for each in (self._page.main_frame, self._frame)]
        return tuple(
            part.url if part and part.url.startswith("http") else url_of(each) for each, part in parts
        )

    @property
    def _href(self) -> str:
        return self._anchors[0].href if len(self._anchors) == 1 else ""

    def _public(self, url: str) -> str:
        """Without a password. A page that is not allowed is known by its host alone."""
        if url.startswith("data:"):
            return "data:…"
        return without_login(url) if self._hosts.allows(url) else host_of(url)

    def _image(self) -> Image.Image:
        png = self._runner.finish(self._page.screenshot(scale="css"))
        return self._runner.compute(lambda: _decoded(png))


def _decoded(png: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(png))
    image.load()
    image.info = {}
    return image if image.mode == "RGB" else image.convert("RGB")


def _state(element: PageElement) -> tuple[object, ...]:
    facts = element.role, element.label, element.value, element.enabled, element.read_only, element.checked
    return *facts, element.href, element.options, element.wiring


def _is_field(text: str) -> bool:
    return ": " in text or text.startswith(("☑ ", "☐ "))
