"""A client that no longer waits for its hook may kill it, leave it running, or itself be gone."""

import os
import secrets
import select
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from handraise.agent_runtime.hooks.client import CodingAgent, ToolCall
from handraise.agent_runtime.hooks.settings import Connection
from handraise.agent_runtime.protocol import flows
from handraise.agent_runtime.protocol.session import Session, locate, run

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
def withdrawn_if_killed(request_ids: Sequence[str], connection: Connection) -> Iterator[None]:
    """A shell outside the hook's process group waits for a line, and withdraws them if none comes."""
    if not request_ids or os.name == "nt":
        yield
        return
    given = {f"HANDRAISE_{name.upper()}": value for name, value in connection._asdict().items() if value}
    watchdog = subprocess.Popen(
        [
            "/bin/sh",
            "-c",
            'read -r _ || exec "$@"',
            "sh",
            sys.executable,
            "-E",
            "-P",
            "-m",
            __name__,
            *request_ids,
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | given,
        start_new_session=True,
    )
    try:
        yield
    finally:
        with suppress(OSError):
            watchdog.communicate(b"\n")


if __name__ == "__main__":
    session = Session(*locate(None, None, None), quiet=True)
    for each in sys.argv[1:]:
        run(run(flows.find(session, each)).give_up(REASON, secrets.token_hex(16)))
