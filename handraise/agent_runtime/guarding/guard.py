"""What an agent calls on a guard, in a browser and on a desktop alike."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handraise.agent_runtime.client.awaited import AsyncClient
from handraise.agent_runtime.client.blocking import Client
from handraise.agent_runtime.guarding.acting import Acting, Outcome
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.asking import Asker, Question
from handraise.agent_runtime.guarding.gui import Gui
from handraise.agent_runtime.guarding.memory import ElementMemory
from handraise.agent_runtime.guarding.model import Element, Screen, Target, Undone
from handraise.agent_runtime.guarding.take_over import TakeOver
from handraise.agent_runtime.guarding.triggers import Triggers
from handraise.agent_runtime.protocol.decision import Decision
from handraise.model.request import Box, Option
from handraise.util.i18n import Locale

if TYPE_CHECKING:
    from handraise.redaction.screenshot import PreparedScreenshot


class BaseGuard:
    """Each method that asks takes `action` and `title` first, and the fields of `Client.approve` last."""

    def __init__(
        self,
        gui: Gui,
        client: Client | AsyncClient,
        memory: ElementMemory | None,
        mask: Sequence[Box],
        locale: Locale,
    ) -> None:
        self.client, self.memory = client, memory
        self.asker = Asker(gui, client, mask, locale)
        self._acting = Acting(self.asker, memory)
        self._own_triggers = Triggers(self.asker, self._acting, memory)

    @property
    def _triggers(self) -> Triggers:
        self.asker.require_screen()
        return self._own_triggers

    @property
    def waiting(self) -> Any:
        """The ticket of the open question, if there is one, for another thread to show or cancel."""
        return self.asker.waiting

    def task(
        self, id: str, *, goal: str = "", requester: str | None = None, record: str | Path | None = None
    ) -> AbstractContextManager[Any]:
        """`Client.task`, with each guarded action as a step. `record` is an HTML file to write of the run."""
        return self.asker.task(id, goal=goal, requester=requester, record=record)

    def step(self, text: str) -> None:
        """Put `text` on record as a step of your own, with the screen as it is now."""
        self.asker.require_screen()
        self.asker.step(text)

    def undo(self) -> Undone:
        """Take back the last action, on record."""
        self.asker.require_screen()
        return self.asker.undo()

    def screenshot(self, screen: Screen | None = None, mask: Sequence[Box] = ()) -> "PreparedScreenshot":
        """`screen`, or the screen now, as it may leave this machine. `mask` are more boxes to cover."""
        self.asker.require_screen()
        return self.asker.screenshot(screen, mask)

    def act(self, action: str, title: str, gesture: Action, **options: Any) -> Outcome:
        """Do `gesture` on a yes, unless the screen has changed since the question; then ask again."""
        self.asker.require_screen()
        return self._acting.act(action, title, gesture, **options)

    def click(self, action: str, title: str, target: Target, **options: Any) -> Outcome:
        """Click `target` on a yes."""
        return self.act(action, title, Action("click", target), **options)

    def type(
        self, action: str, title: str, value: str | int | Decimal, into: Target | None = None, **options: Any
    ) -> Outcome:
        """On a yes, type `value` over what `into` holds, or at the caret. It can be `editable`."""
        return self.act(action, title, Action("type", into, text=value), **options)

    def identify(
        self, action: str, title: str, guess: Element, *, threshold: float = 0.85, **fields: Any
    ) -> Outcome:
        """Low confidence: is `guess` what its label says? Nobody is asked from a score of `threshold` on.

        The outcome's `element` is the right one. Nothing is clicked.
        """
        return self._triggers.identify(action, title, guess, threshold=threshold, **fields)

    def pick(
        self, action: str, title: str, candidates: Sequence[Target], *, label: str = "", **fields: Any
    ) -> Outcome:
        """Ambiguity: which of `candidates`? With `label`, the name of what is sought, it is remembered."""
        return self._triggers.pick(action, title, candidates, label=label, **fields)

    def check_screen(
        self, action: str, title: str, *, keywords: Sequence[str] = (), dialogs: bool = True, **fields: Any
    ) -> Outcome:
        """An exception: ask about one of `keywords`, a foreign window or, with `dialogs`, a dialog.

        True if there is none, or it has been dealt with. The person may choose to take the screen over.
        """
        return self._triggers.check_screen(action, title, keywords=keywords, dialogs=dialogs, **fields)

    def take_over(self, action: str, title: str, *, until: Any = None, **fields: Any) -> Outcome:
        """A person works the screen from their own browser, as for a sign-in or a slider.

        `until` is a text that will be on the screen, a function or, in a browser, a locator. The outcome is
        true once that holds or, without it, if the person hands the screen back.
        """
        return TakeOver(self.asker, until).run(Question(action, title, fields))

    def verify(
        self, action: str, title: str, values: Mapping[str, Any], *, on: Sequence[Target] = (), **fields: Any
    ) -> Decision:
        """Data to verify: are these `values`, read at `on`, right? `args` has them as corrected."""
        return self._triggers.verify(action, title, values, on=on, **fields)

    def fill(self, action: str, title: str, into: Target, **fields: Any) -> Outcome:
        """Data to type: a person gives the text for `into`. With `secret=True` it is not kept."""
        return self._triggers.fill(action, title, into, **fields)

    def branch(
        self,
        action: str,
        title: str,
        options: Sequence[str | Option],
        *,
        on: Sequence[Target] = (),
        **fields: Any,
    ) -> Decision:
        """A branch in the process: which of `options`? `on` are the places that raise the question."""
        return self._triggers.branch(action, title, options, on=on, **fields)
