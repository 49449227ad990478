"""The one desk. Every change to a case, from wherever it comes, goes through `submit` or `apply`."""

import secrets
import time

from msgspec.structs import replace

from handraise.bot.bot import Bot
from handraise.bot.desk import autonomy
from handraise.bot.desk.commit import write_change
from handraise.bot.desk.markup import store_screenshot
from handraise.bot.desk.stop_switch import is_stopped
from handraise.bot.directory.setup import Setup
from handraise.core import exact_json, lifecycle
from handraise.core.case import FORMAT, Case
from handraise.core.commands import Command, Tick
from handraise.core.deciding import require_open
from handraise.core.language import Phrase
from handraise.core.lifecycle import Ruling
from handraise.core.problem import Problem, invalid, not_found
from handraise.core.request import Request
from handraise.core.rule import Rule
from handraise.core.spelling import nearest
from handraise.core.task import Task
from handraise.core.validation import check_request, difference
from handraise.store import keys, outbox
from handraise.store.convoy import weigh
from handraise.store.lookup import find_case
from handraise.store.tasks import read_steps
from handraise.store.transaction import Transaction

# Longer than any platform's callback stays fresh.
_REPLAY_SECONDS = 86400
_RECENT_STEPS = 10
_AMPLE_ROOM = 5000


def submit(bot: Bot, agent: str, request: Request, *, own_rule: Rule | None = None) -> tuple[Case, bool]:
    """The case, and whether it is new. `own_rule` is for Handraise's own questions."""
    check_request(request)
    setup, now = bot.setup, bot.clock()
    check_requester(setup, request.requester)
    draft = Case(
        format=FORMAT,
        id=f"req_{time.time_ns() // 1000:013x}{secrets.token_hex(5)}",
        agent=agent,
        request=replace(request, screenshot=None, checkpoint=None),
        args=request.args,
        rule="",
        created_at=now,
        screenshot=store_screenshot(bot.screenshots, request),
        unmasked=[
            name for name, style in setup.config.actions.get(request.action, {}).items() if not style.mask
        ],
        has_checkpoint=request.checkpoint is not None,
        own_rule=own_rule.model_dump(mode="json", exclude_defaults=True) if own_rule else None,
    )

    def work(transaction: Transaction) -> tuple[Case, bool]:
        call = None if request.key is None else keys.call(agent, request.key)
        for key in filter(None, (keys.STOP, call)):
            transaction.guess(key)
        task = _task_for(transaction, draft)
        case = _inherit(bot, draft, task)
        if call is not None:
            if (first := transaction.read(call)) and (found := transaction.load(keys.case(first), Case)):
                # A write, so that a replica confirms the first call too.
                transaction.write("PUBLISH", keys.CHANGED, found.id)
                return _rejoin(found, case.request), False
            transaction.write("SET", call, case.id)
        _check_room(bot, setup, agent)
        rule = own_rule or setup.router.match(agent, case.request, case.args)
        case = replace(case, rule=rule.name)
        change = lifecycle.begin(case, rule, _grant(transaction, setup, case, rule, task), setup.router, now)
        if task is not None and task.stopped_by is not None and change.case.is_open:
            opened = change.events[:2]
            unasked = replace(change.case, tracks=[], destinations=[], asked=[], stranded=False)
            change = lifecycle.advance(unasked, Tick(), setup.router, now, stopped_by=task.stopped_by)
            change.events[:0] = opened
        if case.has_checkpoint:
            transaction.save(keys.checkpoint(case.id), request.checkpoint)
        return write_change(bot, transaction, setup, None, change, task), True

    return bot.store.transact(work)


def check_requester(setup: Setup, requester: str | None) -> None:
    if requester is not None and requester not in setup.config.people:
        hint = nearest(requester, setup.config.people)
        raise invalid(f"The requester {requester!r} is not among the config's people; {hint}")


def _task_for(transaction: Transaction, case: Case) -> Task | None:
    request = case.request
    if request.task is None:
        return None
    return transaction.load(keys.task(case.agent, request.task), Task) or Task(
        format=FORMAT,
        id=request.task,
        agent=case.agent,
        started_at=case.created_at,
        goal=request.goal,
        requester=request.requester,
    )


def _inherit(bot: Bot, case: Case, task: Task | None) -> Case:
    request = case.request
    if task is not None:
        steps = request.steps or [
            each.text for each in read_steps(bot.redis, task.agent, task.id, _RECENT_STEPS)
        ]
        request = replace(
            request,
            goal=request.goal or task.goal,
            requester=request.requester or task.requester,
            steps=steps,
        )
    if request.revises is None:
        return replace(case, request=request)
    old = find_case(bot, request.revises)
    if old is None or old.agent != case.agent:
        raise invalid(
            f"revises names {request.revises!r}, which is not the id of one of this agent's requests."
        )
    return replace(case, request=request, revised_args=old.args)


def _rejoin(case: Case, request: Request) -> Case:
    if field := difference(case.request, request):
        detail = f"The key {request.key!r} was used with other {field}. Give this call a key of its own."
        raise Problem(409, "key_conflict", detail, request_id=case.id)
    return case


def _check_room(bot: Bot, setup: Setup, agent: str) -> None:
    known = setup.config.agents.get(agent)
    most = (known and known.max_open) or setup.config.max_open
    # Far from the limit, one count a second is enough.
    if time.monotonic() < bot.roomy_until.get(agent, 0):
        return
    count = bot.redis.zcard(keys.index(f"agent-open:{agent}"))
    if most - count > _AMPLE_ROOM:
        bot.roomy_until[agent] = time.monotonic() + 1
    if count >= most:
        detail = (
            f"An agent may have {most:,} open requests. Cancel some, wait for answers, or raise max_open."
        )
        raise Problem(429, "too_many_open", detail)


def _grant(transaction: Transaction, setup: Setup, case: Case, rule: Rule, task: Task | None) -> Ruling:
    if rule.autonomy != "deny" and case.request.kind != "notify":
        if is_stopped(transaction, case.agent):
            return Ruling("ask", "The stop switch is on.")
        if task is not None and (task.ask_all or task.stopped_by):
            return Ruling("ask", "This task asks about everything.")
    return autonomy.grant(transaction, setup, case, rule, case.created_at)


def apply(bot: Bot, request_id: str, command: Command, *, event_id: str | None = None) -> Case:
    """The case after `command`. A refusal is put on record, then raised.

    `event_id` names a platform's callback, which has an effect only once.
    """

    def work(transaction: Transaction) -> tuple[Case | None, Problem | None]:
        setup, now = bot.setup, bot.clock()
        if transaction.recalls(keys.case(request_id)):
            transaction.guess(keys.case(request_id))
            transaction.guess(keys.STOP)
        transaction.prefetch(keys.case(request_id), keys.STOP)
        before = transaction.load(keys.case(request_id), Case)
        if before is None:
            if isinstance(command, Tick):
                transaction.write("ZREM", keys.DEADLINES, request_id)
            return None, None
        if event_id is not None:
            if transaction.read(keys.handled(event_id)):
                return None, Problem(409, "replayed", Phrase("This was already handled."))
            transaction.write("SET", keys.handled(event_id), 1, "EX", _REPLAY_SECONDS)
        task = _task_for(transaction, before)
        stopped = is_stopped(transaction, before.agent)
        change = lifecycle.advance(
            before, command, setup.router, now, stopped=stopped, stopped_by=task.stopped_by if task else None
        )
        connector = setup.connectors.get(getattr(command, "via", ""))
        if connector is not None and connector.traits.settle:
            hold = outbox.hold_key(request_id, connector.name)
            transaction.write("SET", hold, 1, "PX", int(connector.traits.settle * 1000))
        return write_change(bot, transaction, setup, before, change, task), change.refusal

    case, refusal = bot.store.transact(work)
    if refusal is not None:
        raise refusal
    if case is None:
        if not isinstance(command, Tick) and (archived := find_case(bot, request_id)):
            by, name = getattr(command, "person", None), type(command).__name__
            bot.record(
                "refused", by, agent=archived.agent, command=name, reason="archived", target=request_id
            )
            require_open(archived, bot.setup.router)
        raise not_found()
    return case


def checkpoint_of(bot: Bot, case: Case) -> object:
    stored = bot.redis.get(keys.checkpoint(case.id)) if case.has_checkpoint else None
    return None if stored is None else exact_json.loads(weigh(stored))
