"""What an agent may do. HTTP and the Redis intake both call these, so they behave alike.

Each raises a Problem to refuse. A body is the JSON as it arrived.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cryptography.fernet import InvalidToken
from msgspec.structs import asdict, replace

from handraise.bot.commands import plans
from handraise.bot.commands.access import list_cases, visible_case
from handraise.bot.commands.commit import SECRET_FIELDS, sharing_the_cpu
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller
from handraise.engine.serializers import agent_view, plan_view, task_view, with_secret_values
from handraise.engine.tasks import update as apply_report
from handraise.model.case import Case
from handraise.model.commands import AgentComment, Cancel, Command, Report, ShareScreen, TakeClaim
from handraise.model.plan import Plan, PlanView, Proposal
from handraise.model.request import Request, valid_traceparent
from handraise.model.screen import ScreenReport
from handraise.model.task import Task, TaskUpdate
from handraise.model.validation import check_name, parse_request
from handraise.model.view import Page, RequestView, TaskView
from handraise.model.wire import ActionList, Denied, ListQuery, Refusal, Withdrawal
from handraise.privacy.masking import without_secrets
from handraise.store.redis.pipelining import leave_pipeline
from handraise.store.redis.transaction import Transaction
from handraise.store.requests import tasks
from handraise.store.requests.cases import read_cases, write_events
from handraise.store.requests.lookup import find_task
from handraise.store.requests.sidecars import is_first_time, read_checkpoint, read_secrets
from handraise.util import exact_json, limits
from handraise.util.problem import Problem, too_large
from handraise.util.text import shorten

_STEPS_IN_REPLY = 20


def submit(
    commands: Commands, agent: str, body: bytes | str, traceparent: str | None = None
) -> tuple[RequestView, bool]:
    """The view, and whether the request is new."""
    with _refusals_on_record(commands, agent):
        request = parse_request(body)
        if traceparent and not request.traceparent:
            request = replace(request, traceparent=valid_traceparent(traceparent))
        case, created = commands.submit(agent, request)
    return _own_view(commands, case), created


def submit_plan(
    commands: Commands, agent: str, body: bytes | str, key: str | None = None
) -> tuple[PlanView, bool]:
    """As `submit`. `key` serves a plan that has none of its own."""
    with _refusals_on_record(commands, agent):
        if len(body) > limits.PLAN_BYTES:
            raise too_large("A plan may be 4 MB. Split it, or shorten its items.")
        proposal = exact_json.parse(body, Proposal)
        plan, items, created = plans.propose(commands, agent, replace(proposal, key=proposal.key or key))
    return _own_plan(commands, plan, items), created


def read_plan(commands: Commands, agent: str, plan_id: str) -> PlanView:
    plan, items, _ = plans.visible_plan(commands, Caller("agent", agent), plan_id)
    return _own_plan(commands, plan, items)


def cancel_plan(commands: Commands, agent: str, plan_id: str, body: bytes | str) -> PlanView:
    plans.cancel(commands, agent, plan_id, exact_json.parse(body or "{}", Withdrawal).reason)
    return read_plan(commands, agent, plan_id)


def _own_plan(commands: Commands, plan: Plan, items: list[Case]) -> PlanView:
    setup, now = commands.setup, commands.clock()
    return plan_view(plan, [agent_view(each, setup, now) for each in sharing_the_cpu(items)], setup)


@contextmanager
def _refusals_on_record(commands: Commands, agent: str) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        if problem.status < 500:
            commands.record(
                "refused", agent=agent, command="Submit", reason=problem.code, text=shorten(str(problem), 500)
            )
        raise


def read(commands: Commands, agent: str, request_id: str) -> RequestView:
    """With the checkpoint and, for 10 minutes, the secret fields in `decision.values`."""
    return _own_view(
        commands,
        visible_case(commands.store, commands.setup, Caller("agent", agent), request_id, commands.clock()),
    )


def page(commands: Commands, agent: str, query: ListQuery) -> Page:
    setup, now = commands.setup, commands.clock()
    cases, after = list_cases(commands.store, setup, Caller("agent", agent), now, **asdict(query))
    return Page([agent_view(case, setup, now) for case in cases], after)


def cancel(commands: Commands, agent: str, request_id: str, body: bytes | str) -> RequestView:
    reason = exact_json.parse(body or "{}", Withdrawal).reason
    return _apply(commands, agent, request_id, Cancel(reason and reason[: limits.FEEDBACK_LENGTH]))


def claim(commands: Commands, agent: str, request_id: str, body: bytes | str) -> RequestView:
    return _apply(commands, agent, request_id, exact_json.parse(body or "{}", TakeClaim))


def report(commands: Commands, agent: str, request_id: str, body: bytes | str) -> RequestView:
    return _apply(commands, agent, request_id, exact_json.parse(body, Report))


def comment(commands: Commands, agent: str, request_id: str, body: bytes | str) -> RequestView:
    return _apply(commands, agent, request_id, exact_json.parse(body, AgentComment))


def share_screen(commands: Commands, agent: str, request_id: str, body: bytes | str) -> RequestView:
    said, picture = exact_json.parse(body or "{}", ScreenReport), None
    if said.screenshot is not None:
        leave_pipeline()
        caller = Caller("agent", agent)
        screen = visible_case(commands.store, commands.setup, caller, request_id, commands.clock()).screen
        if not (screen and screen.was_taken):
            raise Problem(409, "not_taken", "Nobody has taken this screen over, so it has no picture after.")
        picture = screen.after or _store_picture(commands, said.screenshot)
    return _apply(commands, agent, request_id, ShareScreen(said.key, said.hosts, picture))


def _store_picture(commands: Commands, encoded: str) -> str:
    from handraise.bot.commands.screenshots import store_picture  # most processes never meet a picture

    return store_picture(commands.store.screenshots, encoded)


def _apply(commands: Commands, agent: str, request_id: str, command: Command) -> RequestView:
    try:
        visible_case(commands.store, commands.setup, Caller("agent", agent), request_id, commands.clock())
    except Problem as problem:
        name = type(command).__name__
        commands.record("refused", agent=agent, command=name, reason=problem.code, target=request_id[:64])
        raise
    return agent_view(commands.apply(request_id, command), commands.setup, commands.clock())


def _own_view(commands: Commands, case: Case) -> RequestView:
    view = agent_view(case, commands.setup, commands.clock())
    if view.decision and view.decision.withheld_fields and (sealed := read_secrets(commands.store, case.id)):
        with suppress(InvalidToken):  # Past its 10 minutes, the fields stay withheld.
            cipher = commands.setup.keyring.cipher(SECRET_FIELDS)
            opened = cipher.decrypt_at_time(sealed, limits.SECRET_SECONDS, int(commands.clock()))
            view = with_secret_values(view, exact_json.loads(opened))
    return replace(view, checkpoint=read_checkpoint(commands.store, case))


def update_task(commands: Commands, agent: str, body: bytes | str, once: str | None = None) -> TaskView:
    """A second call with the same `once` is a retry whose first reply was lost, and adds nothing."""
    check_name("Idempotency-Key", once)
    update = exact_json.parse(body, TaskUpdate)
    check_name("task", update.task)
    setup, now = commands.setup, commands.clock()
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

    task = commands.store.transact(work)
    return task_view(
        _as_given(commands, task), tasks.read_steps(commands.store, agent, task.id, _STEPS_IN_REPLY)
    )


def read_task(commands: Commands, agent: str, task_id: str) -> TaskView:
    found = find_task(commands.store, agent, task_id)
    if found is None:
        raise Problem(404, "not_found", "This agent has no such task.")
    return task_view(_as_given(commands, found[0]), found[1])


def _as_given(commands: Commands, task: Task) -> Task:
    """Without the instructions that go with a yes which is held back."""
    ids = {each.request for each in task.instructions if each.with_yes and each.request}
    held = {case.id for case in read_cases(commands.store, list(ids)) if case.withheld or case.grace}
    given = [each for each in task.instructions if not (each.with_yes and each.request in held)]
    return replace(task, instructions=given)


def list_denied(commands: Commands, agent: str, body: bytes | str) -> Denied:
    listed, router = exact_json.parse(body, ActionList).actions, commands.setup.router
    if len(listed) > limits.ACTIONS_PER_CALL:
        raise too_large(f"Ask about {limits.ACTIONS_PER_CALL:,} actions at a time.")
    requests = (Request(each.action, "", signals=each.signals) for each in listed)
    return Denied([each.action for each in requests if router.always_denies(agent, each)])


def record_refusal(commands: Commands, agent: str, body: bytes | str) -> Refusal:
    refusal = exact_json.parse(body, Refusal)
    check_name("task", refusal.task)
    action, text = (shorten(without_secrets(each), 500) for each in (refusal.action, refusal.detail))
    commands.record(
        "refused",
        agent=agent,
        command="ToolCall",
        reason="invalid",
        action=action,
        task=refusal.task,
        text=text,
    )
    return refusal
