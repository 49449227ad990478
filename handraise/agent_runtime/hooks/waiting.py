"""Waits for people, through the SDK. A call that is settled at once never loads this."""

import secrets
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack

from handraise.agent_runtime.errors import Unavailable
from handraise.agent_runtime.hooks import notes
from handraise.agent_runtime.hooks.actions import Denied
from handraise.agent_runtime.hooks.client import Turn
from handraise.agent_runtime.hooks.interrupts import REASON
from handraise.agent_runtime.hooks.settings import connection_of
from handraise.agent_runtime.protocol import exchange, flows
from handraise.agent_runtime.protocol.cancel_on_exit import CancelOnExit
from handraise.agent_runtime.protocol.decision import Decision, as_detail, claim_together
from handraise.agent_runtime.protocol.session import Session, locate, run
from handraise.agent_runtime.transports.base import Call
from handraise.model.commands import Report
from handraise.model.request import Request
from handraise.model.view import Page
from handraise.model.wire import ListQuery
from handraise.util import exact_json

OUTAGE_SECONDS = 5.0  # enough for a restart; after that the model had better hear of it


class NeverAsked(Unavailable):
    """The service did not take the requests, so no rule and no person has had a say."""


def session_of(turn: Turn, patience: float = OUTAGE_SECONDS) -> Session:
    return Session(*locate(*connection_of(turn.agent, turn.options), None), patience=patience, quiet=True)


def decisions_on(turn: Turn, requests: Sequence[Request], patience: float = OUTAGE_SECONDS) -> list[Decision]:
    """Asks them together. The first with no yes comes back alone, and the rest are withdrawn."""
    session = session_of(turn, patience)
    with ExitStack() as attended:
        try:
            asked = [run(flows.submit_attended(session, each, attended)) for each in requests]
        except Unavailable as error:
            raise NeverAsked(str(error)) from None
        session.patience = OUTAGE_SECONDS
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
        notes.expect_result(turn, [each.request_id for each in given], shows_output=shows_output)
        return
    claim.detail = notes.handed(turn.agent)
    claim.__exit__(None, error, None)
    if error:
        raise error


def report(turn: Turn, request_ids: Sequence[str], ok: bool, detail: str) -> None:
    session, body = session_of(turn), exact_json.encode(Report(ok, as_detail(detail, [])))
    for each in request_ids:
        run(exchange.send(session, Call("result", each, body)))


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


def _withdraw(task: str, *keys: str) -> None:
    """For a hook that was killed. One that has had its yes is among the task's latest."""
    session = Session(*locate(None, None, None), quiet=True)
    latest = run(exchange.fetch(session, Call("list", body=exact_json.encode(ListQuery(task=task))), Page))
    for view in (*latest.items, *run(flows.list_views(session, ListQuery(status="open", task=task)))):
        if view.key in keys:
            run(flows.Handle(session, view).give_up(REASON, secrets.token_hex(16)))


if __name__ == "__main__":
    _withdraw(*sys.argv[1:])
