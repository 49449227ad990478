"""What the hook must know of a coding agent, which the docs call a client."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.model.request import Request


class ToolCall(Struct, frozen=True):
    """A hook's standard input. An event that is about no tool leaves the tool's fields out."""

    hook_event_name: str
    session_id: str
    cwd: str
    tool_name: str = ""
    tool_input: Any = None
    mcp_context: dict[str, Any] | None = None
    transcript_path: str | None = None
    # After a call.
    tool_response: Any = None
    tool_result: Any = None
    error: Any = None
    # At the end of a turn.
    last_assistant_message: str | None = None
    prompt_response: str | None = None
    background_tasks: Any = None

    def others(self, *names: str) -> dict[str, Any]:
        """The rest of the input, since people must see all that the tool gets."""
        return {name: value for name, value in self.tool_input.items() if name not in names}


class Verdict(NamedTuple):
    allowed: bool | None  # None: it is left to the client
    reason: str
    note: str = ""  # what the model must hear of a yes


class Wake(NamedTuple):
    """A hook's answer that goes to standard error, with exit status 2."""

    text: str


class Relay(NamedTuple):
    """The events that `--relay` adds for a client."""

    results: tuple[str, ...]
    finish: str = "Stop"
    resumes: tuple[str, ...] = ("UserPromptSubmit",)  # the developer is back at the terminal
    prompt: str | None = None  # its own permission prompt, where a hook can answer that
    answers_dialogs: bool = True  # that event can answer its questions and plans too
    question_tools: tuple[str, ...] = ()  # those whose answer only the pre-tool hook can bring
    waits_aside: bool = False  # the terminal is free while the finish hook waits for a reply
    carry_on: Callable[[str], object] = lambda text: {"decision": "block", "reason": text}
    finish_handler: dict[str, Any] = {}

    @property
    def events(self) -> list[str]:
        return [*self.results, *self.resumes, self.finish, *filter(None, [self.prompt])]


class Options(NamedTuple):
    """Those of `handraise hook CLIENT`."""

    timeout: float
    connection: Path | None = None
    profile: str | None = None
    url: str | None = None
    relay: bool = False
    hold: float = 0
    reads_when_down: bool = False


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
    relay: Relay
    default_seconds: int = 570  # within its limit for a hook whose settings name none
    plugin: str | None = None  # for a client with no hooks: the file that stands in for them
    preamble: str = "{}\n"  # a new settings file
    note_event: str | None = None  # where only an event after the call can bring the model a note
    interrupt_mark: bytes | None = None  # what its transcript gains when it leaves a hook waiting for nothing


class Turn(NamedTuple):
    """One run of the hook."""

    agent: CodingAgent
    call: ToolCall
    options: Options
    deadline: float  # on the monotonic clock
    is_interrupted: Callable[[], bool]


def folder_from(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def search_root(pattern: str, folder: str | None) -> str | None:
    """Where a glob looks, or None if the pattern itself may lead elsewhere."""
    if pattern.startswith("/"):
        fixed = re.split(r"[*?\[{]", pattern)[0].rpartition("/")[0]
        folder, pattern = fixed or "/", pattern[len(fixed) + 1 :]
    leaves = (
        ".." in pattern
        or "\\" in pattern
        or any(each in f",{pattern}" for each in (",/", "{/", ",~", "{~", ":"))
    )
    return None if leaves else folder or "."
