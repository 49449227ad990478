"""What an agent may do. HTTP and the Redis intake both call these, so they behave alike.

Each raises a Problem to refuse. A body is the JSON as it arrived.
"""

from contextlib import suppress

from cryptography.fernet import InvalidToken
from msgspec.structs import asdict, replace

from handraise.bot.commands.access import list_cases, visible_case
from handraise.bot.commands.commit import SECRET_FIELDS
from handraise.bot.commands.handler import Desk
from handraise.bot.directory.setup import Caller
from handraise.engine.serializers import agent_view, task_view, with_secret_values
from handraise.engine.tasks import update as apply_report
from handraise.model.case import Case
from handraise.model.commands import AgentComment, Cancel, Command, Report, TakeClaim
from handraise.model.task import Task, TaskUpdate
from handraise.model.validation import check_name, parse_request
from handraise.model.view import Page, RequestView, TaskView
from handraise.model.wire import ListQuery, Withdrawal
from handraise.privacy.masking import shorten
from handraise.store.redis.transaction import Transaction
from handraise.store.requests import tasks
from handraise.store.requests.cases import write_events
from handraise.store.requests.lookup import find_task
from handraise.store.requests.sidecars import is_first_time, read_checkpoint, read_secrets
from handraise.util import exact_json, limits
from handraise.util.problem import Problem

_STEPS_IN_REPLY = 20


def submit(desk: Desk, agent: str, body: bytes | str) -> tuple[RequestView, bool]:
    """The view, and whether the request is new."""
    try:
        case, created = desk.submit(agent, parse_request(body))
    except Problem as problem:
        if problem.status < 500:
            desk.record(
                "refused", agent=agent, command="Submit", reason=problem.code, text=shorten(str(problem), 500)
            )
        raise
    return _own_view(desk, case), created


def read(desk: Desk, agent: str, request_id: str) -> RequestView:
    """With the checkpoint and, for 10 minutes, the secret fields in `decision.values`."""
    return _own_view(
        desk, visible_case(desk.store, desk.setup, Caller("agent", agent), request_id, desk.clock())
    )


def page(desk: Desk, agent: str, query: ListQuery) -> Page:
    setup, now = desk.setup, desk.clock()
    cases, after = list_cases(desk.store, setup, Caller("agent", agent), now, **asdict(query))
    return Page([agent_view(case, setup, now) for case in cases], after)


def cancel(desk: Desk, agent: str, request_id: str, body: bytes | str) -> RequestView:
    reason = exact_json.parse(body or "{}", Withdrawal).reason
    return _apply(desk, agent, request_id, Cancel(reason and reason[: limits.FEEDBACK_LENGTH]))


def claim(desk: Desk, agent: str, request_id: str, body: bytes | str) -> RequestView:
    return _apply(desk, agent, request_id, exact_json.parse(body or "{}", TakeClaim))


def report(desk: Desk, agent: str, request_id: str, body: bytes | str) -> RequestView:
    return _apply(desk, agent, request_id, exact_json.parse(body, Report))


def comment(desk: Desk, agent: str, request_id: str, body: bytes | str) -> RequestView:
    return _apply(desk, agent, request_id, exact_json.parse(body, AgentComment))


def _apply(desk: Desk, agent: str, request_id: str, command: Command) -> RequestView:
    try:
        visible_case(desk.store, desk.setup, Caller("agent", agent), request_id, desk.clock())
    except Problem as problem:
        name = type(command).__name__
        desk.record("refused", agent=agent, command=name, reason=problem.code, target=request_id[:64])
        raise
    return agent_view(desk.apply(request_id, command), desk.setup, desk.clock())


def _own_view(desk: Desk, case: Case) -> RequestView:
    view = agent_view(case, desk.setup, desk.clock())
    if view.decision and view.decision.withheld_fields and (sealed := read_secrets(desk.store, case.id)):
        with suppress(InvalidToken):  # Past its 10 minutes, the fields stay withheld.
            cipher = desk.setup.keyring.cipher(SECRET_FIELDS)
            opened = cipher.decrypt_at_time(sealed, limits.SECRET_SECONDS, int(desk.clock()))
            view = with_secret_values(view, exact_json.loads(opened))
    return replace(view, checkpoint=read_checkpoint(desk.store, case))


def update_task(desk: Desk, agent: str, body: bytes | str, once: str | None = None) -> TaskView:
    """A second call with the same `once` is a retry whose first reply was lost, and adds nothing."""
    check_name("Idempotency-Key", once)
    update = exact_json.parse(body, TaskUpdate)
    check_name("task", update.task)
    setup, now = desk.setup, desk.clock()
    update = replace(update, requester=setup.requester_of(agent, update.requester))

    def work(transaction: Transaction) -> Task:
        before = tasks.load_task(transaction, agent, update.task)
        if once is not None and not is_first_time(transaction, f"task:{agent}:{once}") and before is not None:
            return before
        task, step, events = apply_report(before, agent, update, now)
        if step is not None:
            tasks.write_step(transaction, task, step)
        tasks.write_task(transaction, task, now)
        if task.ended_at is not None:
            tasks.make_due(transaction, task)
        write_events(transaction, events, setup.digest)
        return task

    task = desk.store.transact(work)
    return task_view(task, tasks.read_steps(desk.store, agent, task.id, _STEPS_IN_REPLY))


def read_task(desk: Desk, agent: str, task_id: str) -> TaskView:
    found = find_task(desk.store, agent, task_id)
    if found is None:
        raise Problem(404, "not_found", "This agent has no such task.")
    return task_view(*found)
