"""Both ends of a receipt: a gated function reads its own, and the system that does the work redeems it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.errors import refusal
from handraise.agent_runtime.protocol import exchange
from handraise.agent_runtime.protocol.drafting import require_name
from handraise.agent_runtime.protocol.session import Flow, Session
from handraise.agent_runtime.transports.base import Call
from handraise.model.receipt import Presented, Redeemed
from handraise.util import exact_json
from handraise.util.problem import Problem

_current: ContextVar[str | None] = ContextVar("handraise_receipt", default=None)


def current_receipt() -> str:
    """The receipt of the yes under which this gated function runs."""
    if (receipt := _current.get()) is None:
        raise LookupError("current_receipt() works only inside a gated function. Use decision.receipt.")
    return receipt


@contextmanager
def holding(receipt: str | None) -> Iterator[None]:
    token = _current.set(receipt)
    try:
        yield
    finally:
        _current.reset(token)


def redeem(
    session: Session, receipt: str | None, action: str, args: Mapping[str, Any], key: str | None
) -> Flow[Redeemed]:
    try:
        exact_json.check_plain(dict(args), "args")
    except Problem as problem:
        raise refusal(problem.document()) from None
    # A missing receipt goes too, so that the attempt is on record.
    call = Call("redeem", body=exact_json.encode(Presented(receipt or "", action, dict(args))))
    if key is not None:
        require_name("key", key)
        call = replace(call, id=exact_json.digest(key))  # A header holds only ASCII.
    return (yield from exchange.fetch(session, call, Redeemed))
