"""A bot in memory. It runs the real life cycle, so an answer that the service would refuse fails here too."""

import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from decimal import Decimal
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from handraise.agent_runtime.protocol import numbers
from handraise.agent_runtime.transports.base import (
    READ_AGAIN,
    RECHECK_SECONDS,
    Call,
    Reply,
    await_reply,
    await_reply_async,
    problem_reply,
    promise,
    settled,
)
from handraise.engine import lifecycle, plans, tasks
from handraise.engine.actions.redeem import redeemed
from handraise.engine.change import Change
from handraise.engine.rule import Lookup, Rule, Step
from handraise.engine.serializers import agent_view, plan_view, task_view, with_secret_values
from handraise.model import commands
from handraise.model.case import FORMAT, Case, Purpose
from handraise.model.kinds import kind_of
from handraise.model.plan import PREFIX, Plan, PlanView, Proposal, check_proposal
from handraise.model.receipt import Presented, receipt_text, request_named
from handraise.model.request import Request, as_stored, can_be_rejoined
from handraise.model.task import Task, TaskStep, TaskUpdate
from handraise.model.validation import require_same
from handraise.model.view import Page, RequestView
from handraise.model.wire import ListQuery, Withdrawal
from handraise.testing.answers import Line, Move
from handraise.util import exact_json
from handraise.util.problem import Problem, not_found

APPROVER = "approver"

_ACTOR = commands.Actor(APPROVER, "api", signed_in=True)
_RULE = Rule(name="script", steps=[Step(to=[APPROVER])])


class _Site:
    """The config of a script, as `core.policy.Policy` and `core.viewing.Site`: one rule, and one person."""

    max_age = 7 * 86400.0
    personal_connectors = ()
    fallback_connector = None
    public_url = ""

    @property
    def router(self) -> Self:
        return self

    def request_url(self, request_id: str) -> str:
        return f"script:{request_id}"

    def direct_connectors(self, person: str) -> list[str]:
        return []

    def plan_url(self, plan_id: str) -> str:
        return f"script:{plan_id}"

    def receipts_of(self, request_id: str) -> list[str]:
        return [receipt_text(request_id, bytes(20))]

    def match(self, agent: str, request: Request, args: Mapping[str, Any], at: float) -> Rule:
        return _RULE

    def rule(self, name: str) -> Rule:
        return _RULE

    def people(self, names: Sequence[str], now: float) -> list[str]:
        return [APPROVER] if APPROVER in names else []

    def holds(self, rule: Rule, condition: str, case: Case) -> bool:
        return True

    def look_up(self, rule: Rule, lookup: Lookup, case: Case, now: float) -> list[str]:
        return []

    def person_named(self, name: str) -> str:
        return name

    def is_active(self, person: str) -> bool:
        return person == APPROVER

    def sees_all(self, person: str, now: float) -> bool:
        return False

    def away_now(self, now: float) -> list[str]:
        return []

    def deputy_of(self, person: str) -> None:
        return None

    def display_name(self, person: str) -> str:
        return person

    def webhooks(self, agent: str) -> Sequence[str]:
        return ()


_SITE = _Site()


class Script:
    """The answers that are still to be given, and what the agent has done so far."""

    def __init__(self, *answers: Line) -> None:
        self.requests: list[Request] = []  # each new request in order, with numbers as the bot reads them
        self._lines = deque(answers)
        self._cases: dict[str, Case] = {}
        self._plans: dict[str, Plan] = {}
        self._checkpoints: dict[str, Any] = {}
        self._secrets: dict[str, dict[str, Any]] = {}
        self._tasks: dict[str, Task] = {}
        self._steps: dict[str, list[TaskStep]] = {}
        self._watchers: dict[str, list[Future[Reply]]] = {}
        self._lock = threading.RLock()

    @property
    def unused(self) -> int:
        return sum(not callable(line) for line in self._lines)

    def decide(self, move: Move, request_id: str | None = None) -> None:
        """Answer a request that was left for `later()`: by default the oldest open one."""
        with self._lock:
            request_id = request_id or next((id for id, case in self._cases.items() if case.is_open), None)
            if request_id is None:
                raise AssertionError("No request is open.")
            self._play(self._case(request_id), move)

    def undo(self, request_id: str | None = None) -> None:
        """Press Undo: by default on the newest request that offers it."""
        with self._lock:
            offered = [id for id, case in self._cases.items() if case.undo_until]
            if not offered:
                raise AssertionError("No request offers Undo. Pass undo_for= to notify().")
            self._as_person(request_id or offered[-1], commands.Act(_ACTOR, "undo"))

    def results(self, purpose: Purpose = "act") -> list[tuple[str, bool | None]]:
        """For each claim: the action, and whether it succeeded, or None if that was never reported."""
        claims = [(case.request.action, case.claims.get(purpose)) for case in self._cases.values()]
        return [(action, claim.result.ok if claim.result else None) for action, claim in claims if claim]

    def _serve(self, call: Call) -> object:
        match call.op:
            case "submit":
                return self._submit(exact_json.parse(call.body, Request))
            case "read":
                return self._view(call.target)
            case "list":
                wanted = exact_json.parse(call.body, ListQuery).task
                ids = [id for id, case in self._cases.items() if wanted in (None, case.request.task)]
                return Page([self._view(id) for id in ids], None)
            case "cancel":
                return self._apply(
                    call.target, commands.Cancel(exact_json.parse(call.body, Withdrawal).reason)
                )
            case "claim":
                return self._apply(call.target, exact_json.parse(call.body, commands.TakeClaim))
            case "result":
                return self._apply(call.target, exact_json.parse(call.body, commands.Report))
            case "comment":
                return self._apply(call.target, exact_json.parse(call.body, commands.AgentComment))
            case "submit_plan":
                return self._propose(exact_json.parse(call.body, Proposal))
            case "read_plan":
                return self._plan_view(call.target)
            case "cancel_plan":
                for item in self._plan_view(call.target).items:
                    if item.decision is None:
                        self._apply(item.id, commands.Cancel(exact_json.parse(call.body, Withdrawal).reason))
                return self._plan_view(call.target)
            case "list_denied" | "record_refusal":
                raise Problem(404, "not_found", "A script has no rules, and no record.")
            case "redeem":
                shown = exact_json.parse(call.body, Presented)
                request_id = request_named(shown.receipt) or ""
                self._apply(request_id, commands.Redeem("service", shown.action, shown.args, call.id))
                return redeemed(self._case(request_id))
            case "screen":
                return self._view(call.target)
            case "update_task":
                update = exact_json.parse(call.body, TaskUpdate)
                task, step, _ = tasks.update(self._tasks.get(update.task), "agent", update, time.time())
                self._tasks[task.id] = task
                self._steps.setdefault(task.id, []).extend([step] if step else [])
                for case in list(self._cases.values()):
                    if case.is_open and case.request.task == task.id:
                        self._apply(case.id, commands.Tick())
                return task_view(task, self._steps[task.id])
            case "read_task":
                return task_view(self._task(call.target), self._steps.get(call.target, []))

    def _submit(self, request: Request) -> RequestView:
        first = next((case for case in self._cases.values() if case.request.key == request.key), None)
        if first is not None:
            if not plans.stands_for(first, request):
                require_same(first.request, request, first.id)
            return self._view(first.id)
        draft, ruling = self._draft(request, self._next_number), None
        if request.task and (task := self._task(request.task)).has_plan:
            found = plans.item_for(draft, list(self._cases.values()), _SITE)
            if isinstance(found, Case):
                plans.join(change := Change(found, _SITE, time.time()), draft)
                self._cases[found.id] = change.case
                self._checkpoints[found.id] = self._checkpoints[found.id] or request.checkpoint
                return self._view(found.id)
            ruling = found or (plans.OUTSIDE if task.exclusive else None)
        old = self._cases.get(request.revises or "")
        while old is not None and old.replaced_by is not None:
            old = self._cases.get(old.replaced_by)
        if old is not None:
            self._apply(old.id, commands.Replace(draft.id))
        # A client that gives up sends its request once more, in order to withdraw it.
        if request.key and not can_be_rejoined(request) and any(e.key == request.key for e in self.requests):
            raise not_found()
        return self._open(draft, request, ruling)

    @property
    def _next_number(self) -> int:
        """Not the count: an item that a revised plan keeps leaves a number unused."""
        return int(next(reversed(self._cases), "req_0").removeprefix("req_")) + 1

    def _draft(self, request: Request, number: int) -> Case:
        return Case(
            format=FORMAT,
            id=f"req_{number}",
            agent="agent",
            request=as_stored(request),
            args=request.args,
            rule=_RULE.name,
            created_at=time.time(),
            has_checkpoint=request.checkpoint is not None,
        )

    def _open(self, case: Case, request: Request, ruling: lifecycle.Ruling | None) -> RequestView:
        asked = replace(request, checkpoint=numbers.unpack(request.args, request.checkpoint)[1])
        self.requests.append(asked)
        task, ruling = self._task(request.task) if request.task else None, ruling or lifecycle.Ruling("ask")
        is_asked = kind_of(request).asks and ruling.autonomy == "ask" and not (task and task.stopped_by)
        move = self._next_move(asked) if is_asked else "later"
        self._checkpoints[case.id] = request.checkpoint
        self._cases[case.id] = lifecycle.begin(case, _RULE, ruling, _SITE, time.time(), task=task).case
        self._play(self._cases[case.id], move)
        return self._apply(case.id, commands.Tick())

    def _propose(self, proposal: Proposal) -> PlanView:
        check_proposal(proposal)
        if first := next((each for each in self._plans.values() if each.key == proposal.key), None):
            plans.require_same(first, proposal)
            return self._plan_view(first.id)
        plan_id = f"{PREFIX}{len(self._plans) + 1}"
        earlier = self._plan(proposal.revises) if proposal.revises else None
        task = self._task(plans.task_for(proposal, plan_id, earlier))
        drafts = [
            self._draft(replace(each, task=task.id), n)
            for n, each in enumerate(proposal.items, self._next_number)
        ]
        old = [self._cases[each] for each in earlier.items] if earlier else []
        layout = plans.lay_out(plan_id, proposal, drafts, task, earlier, old)
        self._plans |= {
            plan_id: layout.plan,
            **({earlier.id: replace(earlier, replaced_by=plan_id)} if earlier else {}),
        }
        self._tasks[task.id] = replace(task, has_plan=True, exclusive=layout.plan.exclusive)
        for case, successor in layout.replaced:
            self._apply(case.id, commands.Replace(successor))
        for item in layout.items:
            if item.id not in layout.plan.kept:
                self._open(item, item.request, layout.ruling)
        return self._plan_view(plan_id)

    def _plan(self, plan_id: str) -> Plan:
        if plan_id not in self._plans:
            raise not_found()
        return self._plans[plan_id]

    def _plan_view(self, plan_id: str) -> PlanView:
        plan = self._plan(plan_id)
        return plan_view(plan, [self._view(each) for each in plan.items], _SITE)

    def _next_move(self, request: Request) -> Move:
        if not self._lines:
            raise AssertionError(f"The script has no answer left for {request.action!r}: {request.title!r}")
        line = self._lines[0]
        if callable(line):
            return line(request)
        self._lines.popleft()
        return line

    def _play(self, case: Case, move: Move) -> None:
        if move == "silence":
            self._apply(case.id, commands.Tick(), now=case.timeout_at)
        elif isinstance(move, commands.Answer):
            if kind_of(case.request).is_live and move.verdict == "answer":
                self._as_person(case.id, commands.TakeOver(_ACTOR))
            sent = exact_json.encode(msgspec.to_builtins(move, builtin_types=(Decimal,)))
            self._as_person(
                case.id, commands.Decide(_ACTOR, exact_json.parse(sent, commands.Answer), saw_whole=True)
            )
        elif move != "later":
            raise AssertionError(f"{move!r} is no answer. Use approve(), reject() and so on.")

    def _as_person(self, request_id: str, command: commands.Command) -> None:
        try:
            self._apply(request_id, command)
        except Problem as problem:
            action = self._case(request_id).request.action
            raise AssertionError(f"The scripted answer does not fit {action!r}. {problem}") from None

    def _apply(self, request_id: str, command: commands.Command, now: float | None = None) -> RequestView:
        case, now = self._case(request_id), now or time.time()
        task = self._task(case.request.task) if case.request.task else None
        change = lifecycle.advance(case, command, _SITE, now, task=task)
        self._secrets.setdefault(request_id, {}).update(change.secrets)
        if change.task is not None:
            self._tasks[change.task.id] = change.task
        self._cases[request_id] = replace(change.case, version=case.version + 1)
        for future in self._watchers.pop(request_id, []):
            future.set_result(READ_AGAIN)
        if change.refusal is not None:
            raise change.refusal
        return self._view(request_id)

    def _case(self, request_id: str) -> Case:
        if request_id not in self._cases:
            raise not_found()
        return self._cases[request_id]

    def _task(self, task_id: str) -> Task:
        fresh = Task(format=FORMAT, id=task_id, agent="agent", started_at=time.time())
        return self._tasks.setdefault(task_id, fresh)

    def _view(self, request_id: str) -> RequestView:
        view = agent_view(self._case(request_id), _SITE, time.time())
        return replace(
            with_secret_values(view, self._secrets.get(request_id, {})),
            checkpoint=self._checkpoints[request_id],
        )

    def _changed(self, request_id: str, version: int) -> Future[Reply]:
        with self._lock:
            if self._case(request_id).version > version:
                return settled(READ_AGAIN)
            self._watchers.setdefault(request_id, []).append(future := promise())
            return future


class ScriptTransport:
    def __init__(self, script: Script) -> None:
        self._script = script

    def send(self, call: Call, seconds: float) -> Reply:
        try:
            with self._script._lock:
                return Reply(200, exact_json.encode(self._script._serve(call)))
        except Problem as problem:
            return problem_reply(problem)

    async def send_async(self, call: Call, seconds: float) -> Reply:
        return self.send(call, seconds)

    def hand_over(self, call: Call) -> Future[Reply]:
        return settled(self.send(call, 0))

    def watch(self, request_id: str, version: int, seconds: float) -> Reply:
        changed = self._script._changed(request_id, version)
        return await_reply(changed, min(seconds, RECHECK_SECONDS)) or READ_AGAIN

    async def watch_async(self, request_id: str, version: int, seconds: float) -> Reply:
        changed = self._script._changed(request_id, version)
        return await await_reply_async(changed, min(seconds, RECHECK_SECONDS)) or READ_AGAIN

    def close(self) -> None:
        """A script holds no connection."""

    async def close_async(self) -> None:
        """A script holds no connection."""
