"""A client that no longer waits for its hook may kill it, leave it running, or itself be gone."""

import os
import select
from collections.abc import Callable

from handraise.agent_runtime.hooks.client import CodingAgent, ToolCall

REASON = "The call was interrupted."


def interrupt_check(agent: CodingAgent, call: ToolCall) -> Callable[[], bool]:
    """Gives a function that says whether the client has given the call up since."""
    transcript, mark = call.transcript_path or "", agent.interrupt_mark
    start = os.path.getsize(transcript) if mark and os.path.isfile(transcript) else 0

    def is_interrupted() -> bool:
        if hasattr(select, "poll"):
            (output := select.poll()).register(1, select.POLLHUP | select.POLLERR)
            if output.poll(0):
                return True
        if mark is None or not os.path.isfile(transcript):
            return False
        with open(transcript, "rb") as file:
            file.seek(start)
            return mark in file.read()

    return is_interrupted
