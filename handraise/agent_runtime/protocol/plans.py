"""Proposing a plan, and waiting until all of its items have closed."""

import math
import secrets
import time
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from handraise.agent_runtime.errors import Refused, invalid, refusal
from handraise.agent_runtime.protocol import drafting, exchange, task_scope
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.flows import Handle
from handraise.agent_runtime.protocol.session import Flow, Session
from handraise.agent_runtime.transports.base import Call
from handraise.model.plan import PlanView, Proposal, check_size
from handraise.model.request import RANDOM_KEY, Request
from handraise.model.wire import Withdrawal
from handraise.util import exact_json
from handraise.util.problem import Problem


class PlanHandle:
    """One plan that the service has accepted, as last seen."""

    def __init__(self, session: Session, view: PlanView, items: Sequence[Request] = ()) -> None:
        self.session = session
        self.view = view
        # As the caller wrote them, for their kinds of number.
        self._args = {seen.id: item.args for seen, item in zip(view.items, items, strict=False)}

    def refresh(self) -> Flow[None]:
        self.view = yield from exchange.fetch(self.session, Call("read_plan", self.view.id), PlanView)

    def poll(self) -> Flow[list[Decision] | None]:
        yield from self.refresh()
        return self._decisions() if all(each.decision for each in self.view.items) else None

    def wait(self, timeout: float | None) -> Flow[list[Decision]]:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while waiting := [each for each in self.view.items if each.decision is None]:
            left = None if timeout is None else max(deadline - time.monotonic(), 0)
            try:
                # People decide in order, so the last is likely to close last.
                yield from Handle(self.session, replace(waiting[-1], url=self.view.url)).wait(left)
            except TimeoutError:
                raise TimeoutError(f"The plan is still open: {self.view.url}") from None
            yield from self.refresh()
        return self._decisions()

    def cancel(self, reason: str | None) -> Flow[None]:
        call = Call("cancel_plan", self.view.id, exact_json.encode(Withdrawal(reason)))
        self.view = yield from exchange.fetch(self.session, call, PlanView)

    def _decisions(self) -> list[Decision]:
        return [Decision(self.session, each, self._args.get(each.id)) for each in self.view.items]


def propose(session: Session, title: str, items: Iterable[Request], **fields: Any) -> Flow[PlanHandle]:
    items, scope = list(items), task_scope.current.get()
    try:
        check_size(len(items))
    except Problem as problem:
        raise refusal(problem.document()) from None
    task = fields["task"] = fields.get("task") or (scope.id if scope else None)
    key = fields["key"] = fields.get("key") or RANDOM_KEY + secrets.token_hex(16)
    fields["revises"] = getattr(fields.get("revises"), "id", fields.get("revises"))
    wires = [_wire_form(index, each, task) for index, each in enumerate(items)]
    call = Call("submit_plan", body=exact_json.encode(Proposal(title, wires, **fields)))
    return PlanHandle(session, (yield from exchange.fetch(session, call, PlanView, key)), items)


def _wire_form(index: int, item: Request, task: str | None) -> Request:
    try:
        if not isinstance(item, Request):
            raise invalid(f"It is a {type(item).__name__}. Give a Request(action, title, args=…).")
        if item.screenshot is not None or item.on_question:
            raise invalid("A plan's item takes no screenshot or on_question. Ask this by itself.")
        # The plan's key serves them all, and a task's steps would be repeated on each.
        wire = drafting.wire_form(replace(item, task=item.task or task))
        return replace(wire, key=item.key, steps=list(item.steps))
    except Refused as refused:
        raise refusal(refused.problem | {"detail": f"Item {index + 1}: {refused}", "item": index}) from None


def find(session: Session, plan_id: str) -> Flow[PlanHandle]:
    drafting.require_name("The plan's id", plan_id)
    return PlanHandle(session, (yield from exchange.fetch(session, Call("read_plan", plan_id), PlanView)))
