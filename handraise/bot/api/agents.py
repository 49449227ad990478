"""What an agent may do. HTTP and the Redis intake both call these, so they behave alike.

Each raises a Problem to refuse. A body is the JSON as it arrived.
"""

from cryptography.fernet import InvalidToken
from msgspec.structs import replace

from handraise.bot.bot import Bot
from handraise.bot.desk import desk
from handraise.bot.desk.commit import SECRET_FIELDS
from handraise.bot.desk.listing import list_cases, visible_case
from handraise.bot.directory.setup import Caller
from handraise.core import exact_json, limits
from handraise.core.case import FORMAT, Case
from handraise.core.commands import Cancel, Command, Report, TakeClaim
from handraise.core.envelope import Withdrawal
from handraise.core.event import Event
from handraise.core.privacy.masking import shorten
from handraise.core.problem import Problem
from handraise.core.task import Task, TaskStep, TaskUpdate
from handraise.core.validation import check_name, parse_request
from handraise.core.view import Page, RequestView, TaskView
from handraise.core.viewing import agent_view, task_view
from handraise.store import keys, tasks
from handraise.store.cases import write_events
from handraise.store.lookup import find_task
from handraise.store.transaction import Transaction

_STEPS_IN_REPLY = 20


def submit(bot: Bot, agent: str, body: bytes | str) -> tuple[RequestView, bool]:
    """The view, and whether the request is new."""
    try:
        case, created = desk.submit(bot, agent, parse_request(body))
    except Problem as problem:
        if problem.status < 500:
            bot.record(
                "refused", agent=agent, command="Submit", reason=problem.code, text=shorten(str(problem), 500)
            )
        raise
    return _own_view(bot, case), created


def read(bot: Bot, agent: str, request_id: str) -> RequestView:
    """With the checkpoint and, for 10 minutes, the secret fields in `decision.values`."""
    return _own_view(bot, visible_case(bot, Caller("agent", agent), request_id))


def page(
    bot: Bot,
    agent: str,
    *,
    status: str | None = None,
    task: str | None = None,
    unclaimed: bool = False,
    resumable: bool = False,
    cursor: str | None = None,
    limit: int = 50,
) -> Page:
    caller = Caller("agent", agent)
    cases, after = list_cases(
        bot,
        caller,
        status=status,
        task=task,
        unclaimed=unclaimed,
        resumable=resumable,
        cursor=cursor,
        limit=limit,
    )
    setup, now = bot.setup, bot.clock()
    return Page([agent_view(case, setup, now) for case in cases], after)


def cancel(bot: Bot, agent: str, request_id: str, body: bytes | str) -> RequestView:
    reason = exact_json.parse(body or "{}", Withdrawal).reason
    return _apply(bot, agent, request_id, Cancel(reason and reason[: limits.FEEDBACK_LENGTH]))


def claim(bot: Bot, agent: str, request_id: str, body: bytes | str) -> RequestView:
    return _apply(bot, agent, request_id, exact_json.parse(body or "{}", TakeClaim))


def report(bot: Bot, agent: str, request_id: str, body: bytes | str) -> RequestView:
    return _apply(bot, agent, request_id, exact_json.parse(body, Report))


def _apply(bot: Bot, agent: str, request_id: str, command: Command) -> RequestView:
    try:
        visible_case(bot, Caller("agent", agent), request_id)
    except Problem as problem:
        name = type(command).__name__
        bot.record("refused", agent=agent, command=name, reason=problem.code, target=request_id[:64])
        raise
    return agent_view(desk.apply(bot, request_id, command), bot.setup, bot.clock())


def _own_view(bot: Bot, case: Case) -> RequestView:
    view = agent_view(case, bot.setup, bot.clock())
    decision = view.decision
    if decision is not None and decision.withheld_fields and (sealed := bot.redis.get(keys.secret(case.id))):
        try:
            opened = bot.keyring.cipher(SECRET_FIELDS).decrypt_at_time(
                sealed, limits.SECRET_SECONDS, int(bot.clock())
            )
            decision = replace(
                decision, values=(decision.values or {}) | exact_json.loads(opened), withheld_fields=[]
            )
        except InvalidToken:
            pass  # Past its 10 minutes: the fields stay withheld.
    return replace(view, decision=decision, checkpoint=desk.checkpoint_of(bot, case))


def update_task(bot: Bot, agent: str, body: bytes | str, once: str | None = None) -> TaskView:
    """A second call with the same `once` is a retry whose first reply was lost, and adds nothing."""
    check_name("Idempotency-Key", once)
    update = exact_json.parse(body, TaskUpdate)
    check_name("task", update.task)
    setup, now = bot.setup, bot.clock()
    desk.check_requester(setup, update.requester)

    def work(transaction: Transaction) -> Task:
        before = transaction.load(keys.task(agent, update.task), Task)
        if once is not None:
            marker = keys.handled(f"task:{agent}:{once}")
            if before is not None and transaction.read(marker):
                return before
            transaction.write("SET", marker, 1, "EX", 86400)
        task = before or Task(format=FORMAT, id=update.task, agent=agent, started_at=now)
        goal = (update.goal or task.goal)[: limits.FEEDBACK_LENGTH]
        task = replace(task, goal=goal, requester=update.requester or task.requester)
        if update.status is not None and task.stopped_by is None:
            ended_at = None if update.status == "running" else now
            task = replace(
                task, status=update.status, detail=update.detail[: limits.FEEDBACK_LENGTH], ended_at=ended_at
            )
        if update.step is not None:
            tasks.write_step(transaction, task, TaskStep(update.step[: limits.FEEDBACK_LENGTH], now))
        tasks.write_task(transaction, task, now)
        started = ["task_started"] if before is None else []
        ended = ["task_ended"] if task.ended_at and (before is None or before.status != task.status) else []
        detail = {"task": task.id, "status": task.status}
        events = [Event(type=name, at=now, agent=agent, detail=detail) for name in started + ended]
        write_events(transaction, events, setup.digest)
        return task

    task = bot.store.transact(work)
    return task_view(task, tasks.read_steps(bot.redis, agent, task.id, _STEPS_IN_REPLY))


def read_task(bot: Bot, agent: str, task_id: str) -> TaskView:
    found = find_task(bot, agent, task_id)
    if found is None:
        raise Problem(404, "not_found", "This agent has no such task.")
    return task_view(*found)
