"""What each SDK call does. Written once, as flows that the blocking and the async client both run."""

import logging
import math
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.errors import Paused, Refused
from handraise.agent_runtime.protocol import drafting, exchange, task_scope
from handraise.agent_runtime.protocol.cancel_on_exit import CancelOnExit
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.questions import Answerer
from handraise.agent_runtime.protocol.session import Flow, Session, Wait
from handraise.agent_runtime.transports.base import READ_AGAIN, Call, Reply
from handraise.model.case import YES, Purpose, Status
from handraise.model.commands import Report, TakeClaim
from handraise.model.request import Request
from handraise.model.view import Page, RequestView
from handraise.model.wire import ListQuery, Withdrawal
from handraise.privacy.invisible import one_line
from handraise.util import exact_json

log = logging.getLogger("handraise")


class Handle:
    """One request that the service has accepted, as last seen."""

    def __init__(
        self, session: Session, view: RequestView, args: dict[str, Any] | None = None, form: Any = None
    ) -> None:
        self.session = session
        self.view = view
        self._args = args  # as the caller wrote them, for their kinds of number
        self._form = form
        self.answerer: Answerer | None = None
        self._warning: str | None = None
        self._see(view)

    def refresh(self) -> Flow[None]:
        self._see((yield from read(self.session, self.view.id, self.view.key)))

    def poll(self) -> Flow[Decision | None]:
        yield from self.refresh()
        while self.answerer and (yield from self.answerer.answer_next(self.view)):
            yield from self.refresh()
        return None if self.view.decision is None else self._decision(self.view)

    def cancel(self, reason: str | None) -> Flow[None]:
        call = Call("cancel", self.view.id, exact_json.encode(Withdrawal(reason)))
        self._see((yield from exchange.fetch(self.session, call, RequestView)))

    def give_up(self, reason: str, claim_id: str) -> Flow[None]:
        """Withdraw the request or, if it is too late for that, use its yes up and say that nothing ran."""
        if self.view.decision is None:
            try:
                yield from self.cancel(reason)
            except Refused:
                yield from self.refresh()
        if self.view.status in YES:
            yield from self.spend("act", f"Not run. {reason}", claim_id)

    def spend(self, purpose: Purpose, detail: str, claim_id: str) -> Flow[None]:
        """Take a claim so that nobody else can, and report that nothing came of it."""
        claim = exact_json.encode(TakeClaim(claim_id, purpose, knows_revoked=True))
        with suppress(Refused):  # It is used up already.
            yield from exchange.send(self.session, Call("claim", self.view.id, claim))
            report = exact_json.encode(Report(False, detail, purpose))
            yield from exchange.send(self.session, Call("result", self.view.id, report))

    def wait(self, timeout: float | None) -> Flow[Decision]:
        """Until the request closes, through pauses and outages."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        try:
            while self.view.decision is None:
                yield from self._follow(deadline)
                if self.view.decision is None and time.monotonic() >= deadline:
                    raise TimeoutError(f"The request is still {self.view.status}: {self.view.url}")
        finally:
            self.session.status_line.end(self.view.id)
        return (yield from self.decision())

    def block(self) -> Flow[None]:
        """Until the request closes or pauses. An outage ends it only once the time-out has passed."""
        started = time.monotonic()
        try:
            while self.view.status == "pending":
                view, now = self.view, time.monotonic()
                deadline = math.inf
                if view.timeout_at is not None:
                    # A span, not a time of day, so the two machines' clocks need not agree.
                    deadline = started + (view.timeout_at - view.created_at).total_seconds()
                yield from self._follow(max(deadline, now) + exchange.GRACE_SECONDS)
        finally:
            self.session.status_line.end(self.view.id)

    def decision(self) -> Flow[Decision]:
        view = self.view
        assert view.decision is not None
        # Only a read by id carries the checkpoint and secret values.
        if view.decision.withheld_fields or (view.has_checkpoint and view.checkpoint is None):
            view = yield from read(self.session, view.id, view.key)
        return self._decision(view)

    def _decision(self, view: RequestView) -> Decision:
        return Decision(self.session, view, self._args, self._form)

    def _follow(self, deadline: float) -> Flow[None]:
        """Take in the next change, or the request as it stands at `deadline`."""
        session, view, failures = self.session, self.view, 0
        session.status_line.show(view)
        if self.answerer and (yield from self.answerer.answer_next(view)):
            return
        while True:
            seconds = max(deadline - time.monotonic(), 0)
            transport = session.transport
            reply: Reply = yield Wait(
                transport.watch, transport.watch_async, (view.id, view.version, seconds)
            )
            left = deadline - time.monotonic()
            if reply is READ_AGAIN:
                patience = max(left, min(session.patience, exchange.FIRST_ATTEMPT_SECONDS))
                body = yield from exchange.send(session, Call("read", view.id), patience, view.key)
                break
            if not reply.is_outage:
                body = exchange.body_of(session, reply)
                break
            if left <= 0:
                raise exchange.unavailable(session, reply, view.key)
            yield from exchange.back_off(session, reply, failures, left)
            failures += 1
        self._see(exact_json.decode(body, RequestView))

    def _see(self, view: RequestView) -> None:
        self.view = view
        if view.warning and view.warning != self._warning:
            log.warning("Request %s: %s", view.id, one_line(view.warning))
        self._warning = view.warning


class BaseTicket:
    """An accepted request. `status` and `waiting_for` are as last seen."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self.id = handle.view.id
        self.url = handle.view.url
        self.key = handle.view.key

    @property
    def status(self) -> Status:
        return self._handle.view.status

    @property
    def waiting_for(self) -> list[str]:
        return self._handle.view.waiting_for

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} {self.status}>"


def _draft(session: Session, request: Request) -> Flow[tuple[Call, str | None]]:
    wire = drafting.wire_form(request)
    if request.screenshot is not None:
        arguments = (wire, request.screenshot, session.redact, session.redact_patterns, session.redact_keep)
        wire = yield Wait(drafting.with_screenshot, _with_screenshot_async, arguments)
    return Call("submit", body=exact_json.encode(wire)), wire.key


async def _with_screenshot_async(*arguments: Any) -> Request:
    import asyncio

    return await asyncio.to_thread(drafting.with_screenshot, *arguments)


def submit(session: Session, request: Request) -> Flow[Handle]:
    return (yield from _send(session, request, *(yield from _draft(session, request))))


def submit_attended(
    session: Session, request: Request, stack: ExitStack
) -> Flow[tuple[Handle, CancelOnExit]]:
    """For a caller that waits by itself, and that gives up on an outage after the session's patience."""
    call, _ = yield from _draft(session, request)
    on_exit = stack.enter_context(CancelOnExit(session, call))
    handle = yield from _send(session, replace(request, timeout=None), call, None)
    on_exit.request = handle.view.id
    return handle, on_exit


def _send(session: Session, request: Request, call: Call, key: str | None) -> Flow[Handle]:
    seconds = None if request.timeout is None else float(request.timeout)
    view = exact_json.decode((yield from exchange.send(session, call, seconds, key)), RequestView)
    scope = task_scope.current.get()
    if scope is not None and view.has_checkpoint:
        scope.parked.add(view.id)
    handle = Handle(session, view, request.args, request.form)
    handle.answerer = Answerer(session, request.on_question) if request.on_question else None
    return handle


def notify(session: Session, request: Request) -> Flow[None]:
    call, _ = yield from _draft(session, request)
    if session.is_scripted or _may_end_abruptly():
        yield from exchange.post(session, call)
    else:
        session.background.post(call)


def _may_end_abruptly() -> bool:
    """An RQ job's or a multiprocessing child's process skips the exit hook that sends what is left."""
    rq, multiprocessing = sys.modules.get("rq"), sys.modules.get("multiprocessing")
    return bool((rq and rq.get_current_job()) or (multiprocessing and multiprocessing.parent_process()))


def decide(session: Session, request: Request, ticket: Callable[[Handle], BaseTicket]) -> Flow[Decision]:
    call, key = yield from _draft(session, request)
    on_exit = CancelOnExit(session, call)
    with on_exit if request.key is None and request.checkpoint is None else nullcontext():
        handle = yield from _send(session, request, call, key)
        on_exit.request = handle.view.id
        del call  # a blocked call keeps no screenshot
        yield from handle.block()
    if handle.view.decision is None:
        raise Paused(ticket(handle))
    return (yield from handle.decision())


def read(session: Session, request_id: str, key: str | None = None) -> Flow[RequestView]:
    return (yield from exchange.fetch(session, Call("read", request_id), RequestView, key))


def find(session: Session, request_id: str, form: Any = None) -> Flow[Handle]:
    drafting.require_name("The request's id", request_id)
    return Handle(session, (yield from read(session, request_id)), form=form)


def list_views(
    session: Session, listing: ListQuery, patience: float | None = None
) -> Flow[list[RequestView]]:
    views: list[RequestView] = []
    while True:
        call = Call("list", body=exact_json.encode(listing))
        page = exact_json.decode((yield from exchange.send(session, call, patience)), Page)
        views += page.items
        if page.next is None:
            return sorted(views, key=lambda view: view.created_at)
        listing = replace(listing, cursor=page.next)


def is_unclaimed(view: RequestView) -> bool:
    if view.decision is None or "act" in view.claims or "resume" in view.claims:
        return False
    return view.status in YES or view.has_checkpoint


def unclaimed(session: Session, action: str | None, task: str | None) -> Flow[list[Decision]]:
    decisions = []
    for view in (yield from list_views(session, ListQuery(task=task, unclaimed=True))):
        if is_unclaimed(view) and action in (None, view.request.action):
            try:
                decisions.append((yield from Handle(session, view).decision()))
            except Refused as refused:  # one erased secret must not hide all the others
                log.warning("Request %s cannot be resumed: %s", view.id, refused)
    return decisions
