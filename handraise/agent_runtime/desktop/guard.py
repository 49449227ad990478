"""Joins a `Desktop` to a `Client`."""

from collections.abc import Sequence

from handraise.agent_runtime.client.blocking import Client
from handraise.agent_runtime.desktop.desktop import Desktop
from handraise.agent_runtime.desktop.gui import DesktopGui
from handraise.agent_runtime.guarding.guard import BaseGuard
from handraise.agent_runtime.guarding.memory import ElementMemory
from handraise.model.request import Box
from handraise.util.i18n import Locale


class Guard(BaseGuard):
    """Asks before it acts on a desktop.

    Args:
        desktop: The screen, mouse and keyboard.
        client: Carries the questions.
        memory: Remembers the elements that people have identified.
        mask: Boxes to cover in every screenshot.
        locale: The language of the guard's own words.
    """

    def __init__(
        self,
        desktop: Desktop,
        client: Client,
        *,
        memory: ElementMemory | None = None,
        mask: Sequence[Box] = (),
        locale: Locale = "en",
    ) -> None:
        super().__init__(DesktopGui(desktop), client, memory, mask, locale)
        self.desktop = desktop
