"""Questions that carry the screen, and the task that they belong to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.client.blocking import Client, Task
from handraise.agent_runtime.client.tickets import Ticket
from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.errors import DesktopError
from handraise.agent_runtime.desktop.memory import ElementMemory
from handraise.agent_runtime.desktop.model import Screen, Undone, Window, overlap
from handraise.agent_runtime.desktop.record import TaskRecord
from handraise.agent_runtime.errors import HandraiseError, refusal
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.drafting import request_of
from handraise.core.language import Locale, translate
from handraise.core.problem import Problem
from handraise.core.request import Box
from handraise.redaction import PreparedScreenshot, prepare_screenshot


class Asking:
    def __init__(
        self,
        desktop: Desktop,
        client: Client,
        *,
        memory: ElementMemory | None = None,
        mask: Sequence[Box] = (),
        locale: Locale = "en",
    ) -> None:
        self.desktop = desktop
        self.client = client
        self.memory = memory
        self.waiting: Ticket | None = None  # for another thread to show or cancel
        self._mask = list(mask)
        self._locale = locale
        self._task: Task | None = None
        self._record: TaskRecord | None = None
        self._secrets: list[tuple[str, Window, Box]] = []  # what was typed in confidence, and where

    @contextmanager
    def task(
        self,
        id: str,
        *,
        goal: str | None = None,
        requester: str | None = None,
        record: str | Path | None = None,
    ) -> Iterator[Task]:
        """`client.task`, with each guarded action as a step. `record` is the HTML file to write."""
        self._record = TaskRecord(record, id, goal or "", self._locale) if record else None
        error = None
        try:
            with self.client.task(id, goal=goal, requester=requester) as self._task:
                yield self._task
        except BaseException as raised:
            error = raised
            raise
        finally:
            if self._record:
                self._record.end(error)
            self._task = self._record = None

    def step(self, text: str) -> None:
        """Put a step of your own on record, with the screen as it is now."""
        if self._task:
            self._task.step(text)
        if self._record:
            self._record.step(text, self.screenshot(self.desktop.settle()))

    def undo(self) -> Undone:
        """`undo_last_action`, on record."""
        undone = self.desktop.undo_last_action()
        self.step(f"{self._say('Undo')}: {undone.detail}")
        return undone

    def screenshot(self, screen: Screen | None = None, mask: Sequence[Box] = ()) -> PreparedScreenshot:
        """The screen as it may leave this machine, redacted as the client is set to."""
        screen = screen or self.desktop.capture()
        private = [box for box in self._private_boxes() if overlap(box, (0, 0, *screen.resolution))]
        session = self.client._session
        try:
            return prepare_screenshot(
                screen.image,
                mask=[*self._mask, *mask, *private],
                redact=session.redact,
                patterns=session.redact_patterns,
            )
        except Problem as problem:
            raise refusal(problem.document()) from None

    def _private_boxes(self) -> Iterator[Box]:
        for window in self.desktop.windows() if self._secrets else []:
            mine = [(text, at, box) for text, at, box in self._secrets if at.id == window.id]
            elements = self.desktop.elements(window, ocr=False) if mine else []
            for text, at, box in mine:
                yield from (each.box for each in elements if text in f"{each.label} {each.value or ''}")
                if not elements and at.title == window.title:
                    yield box

    def _without_secrets(self, text: str) -> str:
        for secret, _, _ in self._secrets:
            text = text.replace(secret, "••••")
        return text

    def _ask(self, action: str, title: str, screen: Screen, fields: dict[str, Any], **own: Any) -> Decision:
        """Blocks until the request closes, through a pause too: only this call can check the screen."""
        for name in ("screenshot", "checkpoint"):
            if name in fields:
                raise DesktopError(f"The guard sets {name} itself. Leave it out.")
        window = screen.window
        facts = {
            "args": {},
            "before": {},
            "context": {self._say("Window"): f"{window.app}: {window.title}"} if window else {},
            "signals": {"app": window.app if window else "", "window": window.title if window else ""},
        }
        merged = own | {name: value for name, value in fields.items() if value is not None}
        for name, values in facts.items():
            merged[name] = values | (fields.get(name) or {}) | own.get(name, {})
        merged["highlight"] = [*own.get("highlight", []), *(fields.get("highlight") or [])]
        shot = self.screenshot(screen, merged.pop("mask", ()))
        # A key can rejoin a request from an earlier run, whose person saw another capture.
        stamp = screen.at.isoformat() if merged.get("key") else None
        request = request_of(action, title, merged, screenshot=shot, checkpoint=stamp)
        ticket = self.waiting = self.client.submit(request)
        try:
            if self._record:
                self._record.question(replace(request, screenshot=None), shot)
            decision = ticket.wait()
        except BaseException:
            with suppress(HandraiseError):
                ticket.cancel("The agent stopped waiting.")
            raise
        finally:
            self.waiting = None
        if self._record:
            self._record.answer(request, decision)
        return decision

    def _say(self, sentence: str, **values: object) -> str:
        return translate(self._locale, sentence, **values)


def is_about(decision: Decision, screen: Screen) -> bool:
    return decision.checkpoint in (None, screen.at.isoformat())
