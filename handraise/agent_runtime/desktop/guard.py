"""Joins a `Desktop` to a `Client`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from handraise.agent_runtime.client.blocking import Client
from handraise.agent_runtime.client.tickets import Ticket
from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.gui import DesktopGui
from handraise.agent_runtime.guarding.acting import Acting, Outcome
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.asking import Asker
from handraise.agent_runtime.guarding.memory import ElementMemory
from handraise.agent_runtime.guarding.model import Target
from handraise.agent_runtime.guarding.triggers import Triggers
from handraise.model.request import Box
from handraise.util.i18n import Locale


class Guard:
    def __init__(
        self,
        desktop: Desktop,
        client: Client,
        *,
        memory: ElementMemory | None = None,
        mask: Sequence[Box] = (),
        locale: Locale = "en",
    ) -> None:
        self.desktop, self.client, self.memory = desktop, client, memory
        self.asker = asker = Asker(DesktopGui(desktop), client, mask, locale)
        acting = Acting(asker, memory)
        triggers = Triggers(asker, acting, memory)
        self.task, self.step, self.undo, self.screenshot = (
            asker.task,
            asker.step,
            asker.undo,
            asker.screenshot,
        )
        self.act, self.identify, self.pick = acting.act, triggers.identify, triggers.pick
        self.check_screen, self.verify = triggers.check_screen, triggers.verify
        self.fill, self.branch = triggers.fill, triggers.branch

    @property
    def waiting(self) -> Ticket | None:
        """For another thread to show or cancel."""
        ticket: Ticket | None = self.asker.waiting
        return ticket

    def click(self, action: str, title: str, target: Target, **options: Any) -> Outcome:
        return self.act(action, title, Action("click", target), **options)

    def type(
        self, action: str, title: str, value: str | int | Decimal, into: Target | None = None, **options: Any
    ) -> Outcome:
        """With editable=["value"], what is typed is the value after a person's edit."""
        return self.act(action, title, Action("type", into, text=value), **options)
