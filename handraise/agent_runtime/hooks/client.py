"""What the hook must know of a coding agent, which the docs call a client."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.core.request import Request


class ToolCall(Struct, frozen=True):
    """A hook's standard input."""

    hook_event_name: str
    session_id: str
    cwd: str
    tool_name: str
    tool_input: Any
    mcp_context: dict[str, Any] | None = None

    def others(self, *names: str) -> dict[str, Any]:
        """The rest of the input, since people must see all that the tool gets."""
        return {name: value for name, value in self.tool_input.items() if name not in names}


class CodingAgent(NamedTuple):
    name: str
    label: str
    event: str
    home: Callable[[], Path]  # the folder of the user's settings
    settings_file: str
    project: Callable[[], str | None]  # the folder in which the session began
    describe: Callable[[ToolCall, Workplace], list[Request]]
    answer: Callable[[bool, str], dict[str, Any] | None]  # from whether it may run, and why
    handler: Callable[[int], dict[str, Any]]  # its entry in the settings, from the seconds that it may take
    next_step: str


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
