"""The tool calls in the clients' own transcripts, as the hook would have described them. Nothing is run."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from handraise.agent_runtime.hooks.actions import Denied, Replacer, Workplace
from handraise.agent_runtime.hooks.client import ToolCall
from handraise.agent_runtime.hooks.clients import CLIENTS
from handraise.agent_runtime.hooks.effects.paths import Folders, Guarded
from handraise.agent_runtime.hooks.pre_tool import in_session
from handraise.model.request import Request
from handraise.util.problem import invalid

MOST_BYTES = 256 << 20
_COPILOT_NAMES = {
    "bash": "Bash",
    "view": "Read",
    "create": "Write",
    "edit": "Edit",
    "grep": "Grep",
    "rg": "Grep",
}
_COPILOT_NAMES |= {"glob": "Glob"}
# A subagent's session belongs to its parent's run.
_OPENCODE_CALLS = """
    WITH RECURSIVE run(id, root, directory) AS (
        SELECT id, id, directory FROM session WHERE parent_id IS NULL
        UNION SELECT session.id, root, run.directory FROM session JOIN run ON parent_id = run.id
    )
    SELECT root, directory, part.id, time_created / 1000.0,
        json_extract(data, '$.tool'), json_quote(json_extract(data, '$.state.input'))
    FROM part JOIN run ON session_id = run.id
    WHERE CASE WHEN json_valid(data) THEN json_extract(data, '$.type') = 'tool' END
"""


class PastCall(NamedTuple):
    client: str
    id: str
    at: float
    project: str
    call: ToolCall


class PastFolders(Folders):
    """The files are gone, or on another machine, so paths count as they were written."""

    def real(self, path: str | Path) -> str:
        return re.sub(
            r"^(?:/private)?(?:/tmp|/var/folders/[^/]+/[^/]+/T)(?=/|$)", "/tmp", os.path.normpath(path)
        )

    def is_folder(self, path: str) -> bool:
        return True


class PastWorkplace(Workplace):
    folders_type = PastFolders

    def text_of(self, path: Path, errors: str = "") -> str:
        return ""

    def edit(
        self, path: str, replacements: Sequence[tuple[str, str, bool]], replacer: Replacer, **_: bool
    ) -> Request:
        return self.write(path, "".join(new for _, new, _ in replacements))


def requests_of(past: PastCall, place: type[Workplace] = PastWorkplace) -> list[Request]:
    """Empty for a call that the hook would have denied by itself."""
    agent, home = CLIENTS[past.client], re.match(r"/(?:Users|home)/[^/]+|/root\b", past.project)
    guarded = Guarded([each.folder for each in CLIENTS.values()], [], [], home[0] if home else "")
    try:
        described = agent.describe(past.call, place(past.call.cwd, past.project, guarded))
    except (Denied, AttributeError, LookupError, TypeError, ValueError):
        return []
    return [in_session(each, agent, past.call, agent.default_seconds) for each in described]


def read_transcripts(paths: Iterable[Path]) -> list[PastCall]:
    """Of files and folders, by time. A call that several copies of a session hold counts once."""
    calls: dict[tuple[str, str], PastCall] = {}
    for path in paths:
        files = sorted([*path.rglob("*.jsonl"), *path.rglob("opencode*.db")]) if path.is_dir() else [path]
        for file in files:
            for each in _calls_in_database(file) if file.suffix == ".db" else _calls_in_file(file):
                calls.setdefault((each.call.session_id, each.id), each)
    return sorted(calls.values(), key=lambda each: each.at)


def _calls_in_file(file: Path) -> Iterator[PastCall]:
    if file.stat().st_size > MOST_BYTES:
        raise invalid(f"{file} is larger than {MOST_BYTES >> 20} MB. Split it between two lines.")
    with file.open("rb") as lines:
        yield from calls_in(lines, str(file))


def _calls_in_database(file: Path) -> Iterator[PastCall]:
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)) as database:
            for session, folder, part, at, tool, given in database.execute(_OPENCODE_CALLS):
                call = ToolCall(CLIENTS["opencode"].event, session, folder, str(tool), json.loads(given))
                yield PastCall("opencode", part, at, folder, call)
    except sqlite3.Error as error:
        raise invalid(
            f"{file} cannot be read as OpenCode's sessions ({error}). Name its opencode.db."
        ) from None


def calls_in(lines: Iterable[bytes], name: str) -> Iterator[PastCall]:
    """A line that is not one of a known client's is passed over, as a session's torn last line must be."""
    session, project, cwd, at = name, "", "", 0.0
    for line in lines:
        with suppress(ValueError, AttributeError, LookupError, TypeError, RecursionError):
            entry = json.loads(line)
            about = entry.get("payload") or entry.get("data") or {}
            about = about if entry.get("type") in ("session_meta", "turn_context", "session.start") else entry
            named = about.get("id") if entry.get("type") == "session_meta" else about.get("sessionId")
            session = named if isinstance(named, str) and named.isprintable() else session
            here = about.get("cwd") or about.get("context", {}).get("cwd")
            cwd = here if isinstance(here, str) else cwd
            project = project or cwd
            with suppress(ValueError, LookupError, TypeError):
                at = datetime.fromisoformat(entry["timestamp"]).timestamp()
            for client, call_id, tool, given in _calls_of(entry):
                # Gemini CLI does not say where it ran.
                folder = given.pop("workdir", None) if client == "codex" and isinstance(given, dict) else None
                where = os.path.join(cwd or os.getcwd(), folder or "")
                call = ToolCall(CLIENTS[client].event, session[-150:], where, str(tool), given)
                yield PastCall(client, str(call_id), at, project or os.getcwd(), call)


def _calls_of(entry: dict[str, Any]) -> Iterator[tuple[str, object, object, Any]]:
    kind = entry.get("type")
    if kind == "progress":  # a subagent's
        yield from _calls_of(entry["data"]["message"])
    elif kind == "assistant":
        for part in entry["message"].get("content") or entry["message"]["parts"]:
            if part.get("type") == "tool_use":
                yield "claude", part["id"], part["name"], part["input"]
            elif call := part.get("functionCall"):
                yield "qwen", call["id"], call["name"], call["args"]
    elif kind == "gemini":
        yield from (("gemini", each["id"], each["name"], each["args"]) for each in entry.get("toolCalls", ()))
    elif kind == "tool.execution_start":
        call = entry["data"]
        yield (
            "copilot",
            call["toolCallId"],
            _COPILOT_NAMES.get(call["toolName"], call["toolName"]),
            call["arguments"],
        )
    elif kind == "response_item" and (call := entry["payload"])["type"] in (
        "function_call",
        "custom_tool_call",
    ):
        for number, (tool, given) in enumerate(_codex_calls(call)):
            if tool in ("exec_command", "shell_command"):
                tool, given = (
                    "Bash",
                    {"command": given.get("cmd") or given["command"], "workdir": given.get("workdir")},
                )
            if tool != "write_stdin":  # which skips the hook
                yield (
                    "codex",
                    f"{call['call_id']} {number}",
                    tool,
                    {"command": given} if tool == "apply_patch" else given,
                )


def _codex_calls(call: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if call["name"] != "exec":
        yield call["name"], json.loads(call["arguments"]) if "arguments" in call else call["input"]
        return
    # Its current models call their tools from JavaScript. What is not a plain value there stays unknown.
    script = re.sub(
        r'("(?:[^"\\]|\\.)*")|(?<=[{,])\s*(\w+)(?=\s*:)', lambda m: m[1] or f'"{m[2]}"', call["input"]
    )
    for found in re.finditer(r"\btools\.(\w+)\(\s*", script):
        try:
            yield found[1], json.JSONDecoder().raw_decode(script, found.end())[0]
        except ValueError:
            yield "exec", {}
