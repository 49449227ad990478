"""What one run of the hook leaves for a later one: a note, a result to report, or a card to withdraw."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from handraise.agent_runtime.hooks.client import CodingAgent, Turn
from handraise.util import exact_json


def handed(agent: CodingAgent) -> str:
    return f"Handed to {agent.label}."


def _file(turn: Turn, ending: str) -> Path:
    """Not every event has the call's id, and a client may add to the input, so this goes by its subject."""
    call = turn.call
    given = call.tool_input if isinstance(call.tool_input, dict) else {}
    subject = next(
        (given[name] for name in ("command", "file_path", "filePath", "url") if name in given), None
    )
    session, key = exact_json.digest(call.session_id)[:16], exact_json.digest([call.tool_name, subject])[:16]
    return turn.agent.home() / "handraise-notes" / f"{session}-{key}{ending}"


def _leave(turn: Turn, ending: str, text: str) -> Path:
    (path := _file(turn, ending)).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    path.write_text(text, "utf-8")
    return path


def _take(path: Path) -> str | None:
    with suppress(FileNotFoundError):
        text = path.read_text("utf-8")
        path.unlink()
        return text
    return None


def leave_note(turn: Turn, note: str) -> None:
    _leave(turn, ".note", note)


def expect_result(turn: Turn, request_ids: Sequence[str], *, shows_output: bool) -> None:
    _leave(turn, f".{os.getpid()}.result", json.dumps([request_ids, shows_output]))


def mark_waiting(turn: Turn) -> Path:
    """The file goes when the terminal has answered first."""
    return _leave(turn, f".{os.getpid()}.waits", "")


def end_waits(turn: Turn) -> None:
    """The session has moved on, so none of its cards still needs an answer."""
    path = _file(turn, "")
    for each in path.parent.glob(f"{path.name.partition('-')[0]}-*"):
        if each.suffix == ".waits" or turn.call.hook_event_name == turn.agent.relay.finish:
            each.unlink(missing_ok=True)


def after_call(turn: Turn) -> tuple[str | None, list[Any]]:
    """Ends the waits on this call, and takes its note and what `expect_result` left."""
    path = _file(turn, "")
    for each in path.parent.glob(f"{path.name}.*.waits"):
        each.unlink(missing_ok=True)
    expected = filter(None, map(_take, path.parent.glob(f"{path.name}.*.result")))
    return _take(_file(turn, ".note")), [json.loads(each) for each in expected]
