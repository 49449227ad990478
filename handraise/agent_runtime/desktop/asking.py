"""Questions that carry the screen, and the task that they belong to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from handraise.agent_runtime.client.blocking import Client, Task
from handraise.agent_runtime.client.tickets import Ticket
from handraise.agent_runtime.desktop.errors import DesktopError
from handraise.agent_runtime.desktop.gui import DesktopGui
from handraise.agent_runtime.desktop.model import Screen, Secret, Undone
from handraise.agent_runtime.desktop.record import TaskRecord
from handraise.agent_runtime.desktop.shown import Shown
from handraise.agent_runtime.errors import refusal
from handraise.agent_runtime.protocol.attendance import Attendance
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.drafting import request_of
from handraise.core.language import Locale, translate
from handraise.core.problem import Problem
from handraise.core.request import Box
from handraise.redaction import PreparedScreenshot, prepare_screenshot


class Question(NamedTuple):
    action: str
    title: str
    fields: dict[str, Any]  # the caller's request fields


class Asker:
    def __init__(self, gui: DesktopGui, client: Client, mask: Sequence[Box], locale: Locale) -> None:
        self.gui, self._client, self._mask, self._locale = gui, client, list(mask), locale
        self.say = partial(translate, locale)
        self.waiting: Ticket | None = None
        self.secrets: list[Secret] = []
        self.record: TaskRecord | None = None
        self.running: Task | None = None

    @contextmanager
    def task(
        self, id: str, *, goal: str = "", requester: str | None = None, record: str | Path | None = None
    ) -> Iterator[Task]:
        """`client.task`, with each guarded action as a step. `record` is the HTML file to write."""
        self.record = TaskRecord(record, id, goal or "", self._locale) if record else None
        error = None
        try:
            with self._client.task(id, goal=goal or None, requester=requester) as self.running:
                yield self.running
        except BaseException as raised:
            error = raised
            raise
        finally:
            if self.record:
                self.record.end(error)
            self.running = self.record = None

    def step(self, text: str) -> None:
        """Put a step of your own on record, with the screen as it is now."""
        if self.running:
            self.running.step(text)
        if self.record:
            self.record.step(text, self.screenshot())

    def undo(self) -> Undone:
        """Take back the last action, on record."""
        undone = self.gui.undo_last_action()
        self.step(f"{self.say('Undo')}: {undone.detail}")
        return undone

    def screenshot(self, screen: Screen | None = None, mask: Sequence[Box] = ()) -> PreparedScreenshot:
        """The screen as it may leave this machine, redacted as the client is set to."""
        screen, session = screen or self.gui.settle(), self._client._session
        mask = [*self._mask, *mask, *self.gui.showing(self.secrets, screen)]
        try:
            return prepare_screenshot(
                screen.image,
                mask=mask,
                redact=session.redact,
                patterns=session.redact_patterns,
                keep=session.redact_keep,
            )
        except Problem as problem:
            raise refusal(problem.document()) from None

    def without_secrets(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret.text, "••••")
        return text

    def ask(self, question: Question, shown: Shown, **own: Any) -> Decision:
        """Blocks until the request closes, through a pause too: only this call can check the screen."""
        action, title, fields = question
        for name in fields.keys() & {"screenshot", "checkpoint"}:
            raise DesktopError(f"The guard sets {name} itself. Leave it out.")
        facts = {"args": {}, "before": {}, "context": shown.context(self.say), "signals": shown.signals()}
        merged = own | {name: value for name, value in fields.items() if value is not None}
        for name, values in facts.items():
            merged[name] = values | (fields.get(name) or {}) | own.get(name, {})
        marked = own.get("highlight", [each.box for each in shown.targets])
        merged["highlight"] = [*marked, *(fields.get("highlight") or [])]
        shot = self.screenshot(shown.screen, merged.pop("mask", ()))
        # A key can rejoin a request from an earlier run, whose person saw another capture.
        stamp = shown.screen.at.isoformat() if merged.get("key") else None
        request = request_of(action, title, merged, screenshot=shot, checkpoint=stamp)
        ticket = self.waiting = self._client.submit(request)
        try:
            with Attendance(self._client._session, ticket.id):
                if self.record:
                    self.record.question(replace(request, screenshot=None), shot)
                decision = ticket.wait()
        finally:
            self.waiting = None
        if self.record:
            self.record.answer(request, decision)
        return decision

    def again(self, question: Question, attempt: int, why: str, shown: Shown) -> Question:
        fields, why = question.fields, self.without_secrets(f"{why} {shown.differences()}".strip())
        changed = {
            "key": fields.get("key") and f"{fields['key']}#{attempt}",
            "confidence": None,  # it was about the earlier screen
            "context": {self.say("Asked again"): why} | (fields.get("context") or {}),
        }
        return question._replace(fields=fields | changed)


def is_about(decision: Decision, shown: Shown) -> bool:
    return decision.checkpoint in (None, shown.screen.at.isoformat())
