"""What one run of the hook leaves for a later one: a note, a result to report, or a card to withdraw."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from handraise.agent_runtime.hooks.client import CodingAgent, Turn
from handraise.util import exact_json

_OUTPUT_LENGTH = 600
_EXIT_CODE = r"(?im)(?:^|completed with )exit code:? (-?\d+)"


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


def after_call(turn: Turn) -> object:
    path = _file(turn, "")
    for each in path.parent.glob(f"{path.name}.*.waits"):
        each.unlink(missing_ok=True)
    for text in filter(None, map(_take, path.parent.glob(f"{path.name}.*.result"))):
        _report(turn, *json.loads(text))
    if (note := _take(_file(turn, ".note"))) is None:
        return None
    return {"hookSpecificOutput": {"hookEventName": turn.call.hook_event_name, "additionalContext": note}}


def _report(turn: Turn, request_ids: list[str], shows_output: bool) -> None:
    from handraise.agent_runtime.hooks.waiting import session_of
    from handraise.agent_runtime.protocol import exchange
    from handraise.agent_runtime.protocol.decision import as_detail
    from handraise.agent_runtime.protocol.session import run
    from handraise.agent_runtime.transports.base import Call
    from handraise.model.commands import Report
    from handraise.privacy.detectors import mask_secrets

    ok, heading, output = _result(turn)
    # Masked before it is cut, since half a key is no longer known for one.
    tail = mask_secrets(output[-20 * _OUTPUT_LENGTH :]).strip()[-_OUTPUT_LENGTH:] if shows_output else ""
    body, session = (
        exact_json.encode(Report(ok, as_detail(f"{heading}\n{tail}".strip(), []))),
        session_of(turn),
    )
    for each in request_ids:
        run(exchange.send(session, Call("result", each, body)))


def _result(turn: Turn) -> tuple[bool, str, str]:
    call = turn.call
    said: Any = call.tool_response or call.tool_result or {}
    said = said if isinstance(said, dict) else {"output": said}
    names = ("stdout", "stderr", "output", "llmContent", "text_result_for_llm")
    output = "\n".join(each for each in (*map(said.get, names), call.error) if each and isinstance(each, str))
    has_failed = bool(call.error or said.get("error")) or said.get("result_type", "success") != "success"
    # Elsewhere such a line could only be the command's own output.
    stated = re.findall(_EXIT_CODE, output) if call.error or said.keys() & set(names[3:]) else []
    if (
        code := said.get(
            "exit", stated[0 if has_failed and "Command:" not in output else -1] if stated else None
        )
    ) is not None:
        return int(code) == 0 and not has_failed, f"Exit code {code}.", output
    if has_failed:
        return False, "It failed.", output
    is_bare = isinstance(call.tool_response, str)
    return True, f"It ran. {turn.agent.label} gives no exit code." if is_bare else "It ran.", output
