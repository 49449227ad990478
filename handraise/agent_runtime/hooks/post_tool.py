"""The event after a call. It puts the result on the call's card, and brings the model a note."""

import re
from contextlib import suppress
from typing import Any

from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.hooks import notes
from handraise.agent_runtime.hooks.client import Turn

_OUTPUT_LENGTH = 600
_TEXTS = ("stdout", "stderr", "output", "llmContent", "text_result_for_llm")
_EXIT_CODE = r"(?im)(?:^|completed with )exit code:? (-?\d+)"


def after_call(turn: Turn) -> object:
    note, expected = notes.after_call(turn)
    for request_ids, shows_output in expected:
        from handraise.agent_runtime.hooks.waiting import report
        from handraise.privacy.detectors import mask_secrets

        ok, heading, output = _result(turn)
        # Masked before it is cut, since half a key is no longer known for one.
        tail = mask_secrets(output[-20 * _OUTPUT_LENGTH :]).strip()[-_OUTPUT_LENGTH:] if shows_output else ""
        with suppress(HandraiseError):  # The card then says that the outcome is unknown.
            report(turn, request_ids, ok, f"{heading}\n{tail}".strip())
    if note is None:
        return None
    return {"hookSpecificOutput": {"hookEventName": turn.call.hook_event_name, "additionalContext": note}}


def _result(turn: Turn) -> tuple[bool, str, str]:
    """Whether it succeeded, a sentence, and what it printed."""
    call = turn.call
    said: Any = call.tool_response or call.tool_result or {}
    if not isinstance(said, dict):
        return True, f"It ran. {turn.agent.label} gives no exit code.", said if isinstance(said, str) else ""
    output = "\n".join(
        each for each in (*map(said.get, _TEXTS), call.error) if each and isinstance(each, str)
    )
    has_failed = bool(call.error or said.get("error")) or said.get("result_type", "success") != "success"
    code = said.get("exit")
    is_command = isinstance(call.tool_input, dict) and "command" in call.tool_input
    # In `stdout` or `output`, such a line could only be the command's own.
    if is_command and not said.keys() & {"stdout", "output"} and (stated := re.findall(_EXIT_CODE, output)):
        code = stated[0 if output.startswith("Exit code") else -1]
    if code is not None:
        return int(code) == 0 and not has_failed, f"Exit code {code}.", output
    return not has_failed, "It failed." if has_failed else "It ran.", output
