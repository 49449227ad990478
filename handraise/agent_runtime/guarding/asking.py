"""Questions that carry the screen, and the task that they belong to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from handraise.agent_runtime.client.awaited import AsyncClient
from handraise.agent_runtime.client.blocking import Client
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.gui import Gui, Shown
from handraise.agent_runtime.guarding.model import Screen, Secret, Undone, overlap
from handraise.agent_runtime.guarding.record import TaskRecord
from handraise.agent_runtime.guarding.redactor import Redactor
from handraise.agent_runtime.protocol.cancel_on_exit import CancelOnExit
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.drafting import request_of
from handraise.model.request import Box, whole_box
from handraise.privacy.masking import HIDDEN
from handraise.redaction import PreparedScreenshot
from handraise.util.i18n import Locale, Phrase, translate

_CARD_TEXT, _RULE_TEXT = 600, 20_000  # characters
# For a step that a model takes, whose own words must not make the title.
TITLES = {
    "click": Phrase("Click this?").sentence,
    "double_click": Phrase("Double-click this?").sentence,
    "right_click": Phrase("Right-click this?").sentence,
    "type": Phrase("Type this?").sentence,
    "press": Phrase("Press these keys?").sentence,
    "scroll": Phrase("Scroll here?").sentence,
    "drag": Phrase("Drag this?").sentence,
    "select": Phrase("Choose this option?").sentence,
    "upload": Phrase("Upload this?").sentence,
    "goto": Phrase("Open this address?").sentence,
}


class Question(NamedTuple):
    action: str
    title: str
    fields: dict[str, Any]  # the caller's request fields


class Asker:
    def __init__(self, gui: Gui, client: Client | AsyncClient, mask: Sequence[Box], locale: Locale) -> None:
        self.gui, self._client, self._mask, self._locale = (
            gui,
            client,
            [whole_box(box) for box in mask],
            locale,
        )
        self.say = partial(translate, locale)
        self.runner, self.redactor = gui.runner, Redactor(client._session)
        self.session, self._is_lent = client._session, False
        self.waiting: Any = None  # the ticket of the open question
        self.secrets: list[Secret] = []
        self.record: TaskRecord | None = None
        self._task: Any = None

    @contextmanager
    def task(
        self, id: str, *, goal: str = "", requester: str | None = None, record: str | Path | None = None
    ) -> Iterator[Any]:
        self.record = TaskRecord(record, id, goal or "", self._locale) if record else None
        error = None
        try:
            with self.runner.enter(
                self._client.task(id, goal=goal or None, requester=requester)
            ) as self._task:
                yield self._task
        except BaseException as raised:
            error = raised
            raise
        finally:
            if self.record:
                self.record.end(error)
            self._task = self.record = None

    @contextmanager
    def lending(self) -> Iterator[None]:
        """Inside, the screen is a person's."""
        self.require_screen()
        self._is_lent = True
        try:
            yield
        finally:
            self._is_lent = False

    def require_screen(self) -> None:
        if self._is_lent:
            raise GuiError("The screen is with a person. Nothing is seen or done until the take-over ends.")

    def step(self, text: str) -> None:
        if self._task:
            self.runner.finish(self._task.step(text))
        if self.record:
            self.record.step(text, self.screenshot())

    def report(self, done: bool, detail: str) -> None:
        """What came of acting on the last answer."""
        if self.record:
            self.record.result(done, detail)
        if self._task and done:
            self.runner.finish(self._task.step(detail))

    def undo(self) -> Undone:
        undone = self.gui.undo_last_action()
        self.step(f"{self.say('Undo')}: {undone.detail}")
        return undone

    def screenshot(self, screen: Screen | None = None, mask: Sequence[Box] = ()) -> PreparedScreenshot:
        return self.gui.redact(screen or self.gui.settle(), [*self._mask, *mask], self.secrets, self.redactor)

    def without_secrets(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret.text, HIDDEN)
        return text

    def ask(
        self, question: Question, shown: Shown, wait: Callable[[Any], Decision] | None = None, /, **own: Any
    ) -> Decision:
        """Blocks until the request closes, through a pause too: only this call can check the screen."""
        action, title, fields = question
        for name in fields.keys() & {"screenshot", "checkpoint"}:
            raise GuiError(f"The guard sets {name} itself. Leave it out.")
        merged = own | {name: value for name, value in fields.items() if value is not None}
        mask = [whole_box(box) for box in merged.pop("mask", ())]
        shot = self.screenshot(shown.screen, mask)
        around = shown.around([*self._mask, *mask, *shot.covered], self.redactor)
        text = self.without_secrets(" · ".join(around))
        context = shown.context(self.say) | ({self.say("Around it"): _cut(text, _CARD_TEXT)} if text else {})
        signals = shown.signals() | {"text": _cut(text, _RULE_TEXT)}
        # A page may repeat a secret in its address or its title.
        context, signals = (
            {name: self.without_secrets(text) for name, text in each.items()} for each in (context, signals)
        )
        facts = {"args": {}, "before": {}, "context": context, "signals": signals}
        for name, values in facts.items():
            merged[name] = values | (fields.get(name) or {}) | own.get(name, {})
        marked = [
            *own.get(
                "highlight",
                [each.box for each in shown.targets if overlap(each.box, (0, 0, *shown.screen.resolution))],
            ),
            *(fields.get("highlight") or []),
        ]
        merged["highlight"] = shown.highlight = [whole_box(box) for box in marked]
        # A key can rejoin a request from an earlier run, whose person saw another capture.
        stamp = shown.screen.at.isoformat() if merged.get("key") else None
        request = request_of(action, title, merged, screenshot=shot, checkpoint=stamp)
        ticket = self.waiting = self.runner.finish(self._client.submit(request))
        try:
            with CancelOnExit(self._client._session, ticket.id):
                if self.record:
                    self.record.question(replace(request, screenshot=None), shot)
                decision = (wait or self.runner.decision)(ticket)
        finally:
            self.waiting = None
        if self.record:
            self.record.answer(request, decision)
        return decision

    def again(self, question: Question, attempt: int, why: str, shown: Shown) -> Question:
        # Such as "1200 → 9200", so that the person need not hunt for it.
        sides = [", ".join(dict.fromkeys(side))[:200] for side in shown.differences()]
        if any(sides):
            why = f"{why} {' → '.join(side or '∅' for side in sides)}"
        fields, why = question.fields, self.without_secrets(why)
        changed = {
            "key": fields.get("key") and f"{fields['key']}#{attempt}",
            "confidence": None,  # it was about the earlier screen
            "context": {self.say("Asked again"): why} | (fields.get("context") or {}),
        }
        return question._replace(fields=fields | changed)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def is_about(decision: Decision, shown: Shown) -> bool:
    return decision.checkpoint in (None, shown.screen.at.isoformat())
