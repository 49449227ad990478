"""What the hook must know of a coding agent, which the docs call a client."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.model.request import Request


class ToolCall(Struct, frozen=True):
    """A hook's standard input."""

    hook_event_name: str
    session_id: str
    cwd: str
    tool_name: str
    tool_input: Any
    mcp_context: dict[str, Any] | None = None
    transcript_path: str | None = None

    def others(self, *names: str) -> dict[str, Any]:
        """The rest of the input, since people must see all that the tool gets."""
        return {name: value for name, value in self.tool_input.items() if name not in names}


class Verdict(NamedTuple):
    allowed: bool
    reason: str
    note: str = ""  # what the model must hear of a yes


class CodingAgent(NamedTuple):
    name: str
    label: str
    event: str
    folder: str  # the name of its folder of settings, in a project or a home
    home: Callable[[], Path]  # the folder of the user's settings
    settings_file: str
    managed: Callable[[], list[Path]]  # the settings that an admin makes for every user
    project: Callable[[], str | None]  # the folder in which the session began
    describe: Callable[[ToolCall, Workplace], list[Request]]
    answer: Callable[[Verdict], dict[str, Any] | None]
    handler: Callable[[int], dict[str, Any]]  # its entry in the settings, from the seconds that it may take
    next_step: str
    default_seconds: int = 570  # within its limit for a hook whose settings name none
    note_event: str | None = None  # where only an event after the call can bring the model a note
    interrupt_mark: bytes | None = None  # what its transcript gains when it leaves a hook waiting for nothing


def folder_from(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def search_root(pattern: str, folder: str | None) -> str | None:
    """Where a glob looks, or None if the pattern itself may lead elsewhere."""
    leaves = (
        ".." in pattern
        or "\\" in pattern
        or any(each in f",{pattern}" for each in (",/", "{/", ",~", "{~", ":"))
    )
    return None if leaves else folder or "."
