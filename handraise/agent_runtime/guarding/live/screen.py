"""What a take-over needs of the desktop or the page."""

from typing import Protocol

from handraise.agent_runtime.guarding.model import Secret
from handraise.model.request import Box
from handraise.model.screen import Input, Key, Pointer, Respond


def ends_word(given: Input) -> bool:
    """Whether what is typed next may go somewhere else."""
    if isinstance(given, Key):
        return given != Key("Backspace")
    return isinstance(given, Respond) or (isinstance(given, Pointer) and given.phase == "down")


class Live(Protocol):
    visited: list[str]  # hosts, or applications

    def refresh(self, *, is_busy: bool) -> float:
        """Give the link the screen and its status. Returns the seconds until that is due again."""

    def perform(self, given: Input) -> None:
        """What may not or cannot be done is dropped, since an error could quote what was typed."""

    def release(self) -> None:
        """Let go of the mouse's buttons."""

    def secret(self, text: str) -> Secret:
        """Of what has just been typed."""

    def close(self) -> list[Box]:
        """Returns what else to cover in the picture afterwards."""
