"""A client that no longer waits for its hook may kill it, leave it running, or itself be gone."""

import os
import select
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from handraise.agent_runtime.hooks.client import CodingAgent, ToolCall
from handraise.agent_runtime.hooks.settings import Connection
from handraise.model.request import Request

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


@contextmanager
def withdrawn_if_killed(requests: Sequence[Request], connection: Connection) -> Iterator[None]:
    """A shell outside the hook's process group waits for a line, and withdraws these if none comes.

    It starts before they are sent, so it knows them by their keys.
    """
    if os.name == "nt":
        yield
        return
    given = {f"HANDRAISE_{name.upper()}": value for name, value in connection._asdict().items() if value}
    withdrawal = [sys.executable, "-E", "-P", "-m", "handraise.agent_runtime.hooks.waiting"]
    withdrawal += [str(requests[0].task), *(str(each.key) for each in requests)]
    watched, line = os.pipe()
    silenced = [(os.POSIX_SPAWN_OPEN, each, os.devnull, os.O_WRONLY, 0) for each in (1, 2)]
    # Not subprocess, which takes longer to import than this takes to run.
    os.posix_spawn(
        "/bin/sh",
        ["sh", "-c", 'read -r _ || exec "$@"', "sh", *withdrawal],
        os.environ | given,
        file_actions=[(os.POSIX_SPAWN_DUP2, watched, 0), *silenced],
        setpgroup=0,
    )
    try:
        yield
    finally:
        os.write(line, b"\n")
        os.close(line)
        os.close(watched)
