"""Waits for people, through the SDK. A call that is settled at once never loads this."""

import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, contextmanager, suppress

from handraise.agent_runtime.errors import Unavailable
from handraise.agent_runtime.hooks import post_tool
from handraise.agent_runtime.hooks.actions import Denied
from handraise.agent_runtime.hooks.client import Turn
from handraise.agent_runtime.hooks.interrupts import REASON
from handraise.agent_runtime.hooks.settings import Connection, connection_of
from handraise.agent_runtime.protocol import flows
from handraise.agent_runtime.protocol.cancel_on_exit import CancelOnExit
from handraise.agent_runtime.protocol.decision import Decision, claim_together
from handraise.agent_runtime.protocol.session import Session, locate, run
from handraise.model.request import Request

OUTAGE_SECONDS = 5.0  # enough for a restart; after that the model had better hear of it


class NeverAsked(Unavailable):
    """The service did not take the requests, so no rule and no person has had a say."""


def session_of(turn: Turn, patience: float = OUTAGE_SECONDS) -> Session:
    return Session(*locate(*connection_of(turn.agent, turn.options), None), patience=patience, quiet=True)


def decisions_on(
    turn: Turn,
    requests: Sequence[Request],
    patience: float = OUTAGE_SECONDS,
    opened: Callable[[], object] = bool,
) -> list[Decision]:
    """Asks them together. The first with no yes comes back alone, and the rest are withdrawn."""
    session = session_of(turn, patience)
    with ExitStack() as attended:
        try:
            asked = [run(flows.submit_attended(session, each, attended)) for each in requests]
        except Unavailable as error:
            raise NeverAsked(str(error)) from None
        session.patience = OUTAGE_SECONDS
        waiting = [handle.view.id for handle, _ in asked if handle.view.decision is None]
        attended.enter_context(withdrawn_if_killed(waiting, connection_of(turn.agent, turn.options)))
        opened()
        futures = [_waited_for(*each) for each in asked]
        for future in as_completed(futures):
            if not (decision := future.result()) and decision.status != "abstained":
                for _, on_exit in (
                    each for each, wait in zip(asked, futures, strict=True) if not wait.done()
                ):
                    on_exit.withdraw_now(OUTAGE_SECONDS)
                return [decision]
    return [each.result() for each in futures]


def hand_over(turn: Turn, given: Sequence[Decision], *, shows_output: bool | None = None) -> None:
    """Claims these yeses. With `shows_output` set, the event after the call reports its result."""
    claim = claim_together(given)
    claim.__enter__()
    error = Denied(REASON) if turn.is_interrupted() else None
    if error is None and shows_output is not None:
        post_tool.expect_result(turn, [each.request_id for each in given], shows_output=shows_output)
        return
    claim.detail = post_tool.handed(turn.agent)
    claim.__exit__(None, error, None)
    if error:
        raise error


def _waited_for(handle: flows.Handle, on_exit: CancelOnExit) -> Future[Decision]:
    """In a daemon thread, since the process must be able to end while others still wait."""
    future: Future[Decision] = Future()

    def work() -> None:
        try:
            decision = run(handle.wait(None))
            on_exit.end()
            future.set_result(decision)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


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
