"""From a request to a case: its key, task, rule and screenshot."""

import secrets

from msgspec.structs import replace

from handraise.bot.commands import autonomy
from handraise.bot.commands.commit import write_change
from handraise.bot.directory.setup import Setup
from handraise.engine import lifecycle, plans, tasks
from handraise.engine.change import Change
from handraise.engine.lifecycle import Ruling
from handraise.engine.rule import Rule
from handraise.model.case import FORMAT, Case, Screenshot, first_id_at
from handraise.model.commands import Replace
from handraise.model.kinds import kind_of
from handraise.model.request import Request, as_stored
from handraise.model.task import Task
from handraise.model.validation import check_request, require_same
from handraise.store.blobs.screenshots import Drafts
from handraise.store.coordination.stops import is_stopped
from handraise.store.redis.pipelining import leave_pipeline
from handraise.store.redis.transaction import Transaction
from handraise.store.requests import cases, sidecars
from handraise.store.requests.attachments import count_attachment, held_bytes, put_attachment
from handraise.store.requests.lookup import find_case
from handraise.store.requests.tasks import load_task, read_steps
from handraise.store.store import Store
from handraise.util.problem import Problem, invalid


def open_case(
    store: Store, setup: Setup, now: float, agent: str, request: Request, own_rule: Rule | None
) -> tuple[Case, bool]:
    check_request(request)
    if request.screenshot is not None:
        leave_pipeline()
    pictures = None if request.screenshot is None else Drafts(store.files)
    draft = replace(
        draft_of(setup, now, agent, request),
        screenshot=_store_screenshot(pictures, request) if pictures else None,
        own_rule=own_rule.model_dump(mode="json", exclude_defaults=True) if own_rule else None,
    )

    def work(transaction: Transaction) -> tuple[Case, bool]:
        sidecars.prefetch_for(transaction, draft)
        task = task_of(transaction, draft)
        case = _inherit(store, draft, task)
        if first := sidecars.take_key(transaction, case):
            if not plans.stands_for(first, case.request):
                require_same(first.request, case.request, first.id)
            return first, False
        found = _in_plan(transaction, setup, case, task) if task and task.has_plan else None
        if isinstance(found, Case):
            return _join(transaction, setup, found, case, request.checkpoint), False
        if not _replace_earlier(transaction, setup, case):
            check_max_open(transaction, setup, agent)
        change = begin_case(transaction, setup, case, task, own_rule, found)
        if request.attachment is not None and change.case.is_open:
            _keep_attachment(store, transaction, setup, change, request.attachment.encode())
        if case.has_checkpoint:
            sidecars.write_checkpoint(transaction, case.id, request.checkpoint)
        if pictures:
            store.require_room()
            pictures.save()
        return write_change(transaction, setup, None, None, change), True

    return store.transact(work)


def draft_of(setup: Setup, now: float, agent: str, request: Request) -> Case:
    """The case before it has a rule."""
    requester = setup.requester_of(agent, request.requester)
    request = replace(request, requester=requester, action=setup.router.spelled(request))
    request = setup.router.classified(request)
    styles = setup.config.actions.get(request.action, {})
    return Case(
        format=FORMAT,
        id=first_id_at(now) + secrets.token_hex(5),
        agent=agent,
        request=as_stored(request),
        args=request.args,
        rule="",
        created_at=now,
        code=sidecars.draw_code(),
        unmasked=[name for name, style in styles.items() if not style.mask],
        has_checkpoint=request.checkpoint is not None,
        knows_requester=setup.requester_of(agent, None) is not None,
    )


def begin_case(
    transaction: Transaction,
    setup: Setup,
    case: Case,
    task: Task | None,
    own_rule: Rule | None = None,
    by_plan: Ruling | None = None,
) -> Change:
    """`by_plan` can take freedom from a rule, and never gives any."""
    now = case.created_at
    rule = own_rule or setup.router.match(case.agent, case.request, case.args, now)
    expects_claim = case.has_checkpoint or sidecars.has_claimed_before(transaction, case)
    expects_claim |= any(each.does(case.request.action) for each in setup.config.services.values())
    case = replace(case, rule=rule.name, expects_claim=expects_claim)
    ruling = by_plan if by_plan and rule.autonomy != "deny" else _ruling(transaction, setup, case, rule, task)
    change = lifecycle.begin(case, rule, ruling, setup.router, now, task=task)
    change.set(stopped=change.case.is_open and not own_rule and is_stopped(transaction, case.agent))
    return change


def _in_plan(transaction: Transaction, setup: Setup, case: Case, task: Task) -> Case | Ruling | None:
    indexes = [cases.planned(case, each) for each in plans.signatures_asked(case.request)]
    alike = [item for index in indexes for item in cases.guard_all(transaction, index)]
    return plans.item_for(case, alike, setup.router) or (plans.OUTSIDE if task.exclusive else None)


def _join(transaction: Transaction, setup: Setup, item: Case, draft: Case, checkpoint: object) -> Case:
    task = task_of(transaction, item)
    change = Change(item, setup.router, draft.created_at, task=task)
    plans.join(change, draft)
    for key in (item.request.key, draft.request.key):
        sidecars.share_key(
            transaction, item.agent, key, item.id, setup.config.max_age + setup.config.retention
        )
    if draft.has_checkpoint:
        sidecars.write_checkpoint(transaction, item.id, checkpoint)
    return write_change(transaction, setup, item, task, change)


def _keep_attachment(
    store: Store, transaction: Transaction, setup: Setup, change: Change, data: bytes
) -> None:
    megabytes = setup.config.attachment_megabytes
    if held_bytes(transaction, change.case.agent) + len(data) > megabytes << 20:
        detail = (
            f"An agent's attachments may take {megabytes:,} MB until `retention` ends."
            " Send less, or raise attachment_megabytes."
        )
        raise Problem(413, "attachment_quota", detail)
    store.require_room()
    put_attachment(store, change.case.id, data)
    change.set(attachment_bytes=len(data))
    count_attachment(transaction, change.case)


def _store_screenshot(pictures: Drafts, request: Request) -> Screenshot:
    from handraise.bot.commands.screenshots import store_screenshot  # most processes never meet a picture

    return store_screenshot(pictures, request)


def task_of(transaction: Transaction, case: Case) -> Task | None:
    if (task_id := case.request.task) is None:
        return None
    return load_task(transaction, case.agent, task_id) or tasks.begun_by(case, task_id)


def _inherit(store: Store, case: Case, task: Task | None) -> Case:
    if task is not None:
        steps = [] if case.request.steps else read_steps(store, task.agent, task.id, tasks.INHERITED_STEPS)
        case = tasks.inherit(case, task, steps)
    if (revises := case.request.revises) is None:
        return case
    old = find_case(store, revises)
    if old is None or old.agent != case.agent:
        raise invalid(f"revises names {revises!r}, which is not the id of one of this agent's requests.")
    return replace(case, revised_args=old.args)


def _replace_earlier(transaction: Transaction, setup: Setup, case: Case) -> bool:
    """In the commit that opens `case`, so that both never hold at once. True if the earlier was open."""
    old, latest = None, case.request.revises
    # One that was revised before lives on in its revision.
    while latest is not None and (old := cases.load_case(transaction, latest)):
        latest = old.replaced_by
    if old is None:
        return False
    task, stopped = task_of(transaction, old), is_stopped(transaction, old.agent)
    change = lifecycle.advance(
        old, Replace(case.id), setup.router, case.created_at, task=task, stopped=stopped
    )
    if change.refusal is not None:
        raise change.refusal
    write_change(transaction, setup, old, task, change)
    return old.is_open


def check_max_open(transaction: Transaction, setup: Setup, agent: str, new: int = 1) -> None:
    known = setup.config.agents.get(agent)
    most = (known and known.max_open) or setup.config.max_open
    if not cases.has_at_most(transaction, f"agent-open:{agent}", most - new):
        detail = (
            f"An agent may have {most:,} open requests. Cancel some, wait for answers, or raise max_open."
        )
        raise Problem(429, "too_many_open", detail)


def _ruling(transaction: Transaction, setup: Setup, case: Case, rule: Rule, task: Task | None) -> Ruling:
    if rule.autonomy != "deny" and kind_of(case.request).asks:
        if is_stopped(transaction, case.agent):
            return Ruling("ask", "The stop switch is on.")
        if task is not None and (task.ask_all or task.stopped_by):
            return Ruling("ask", "This task asks about everything.")
    return autonomy.ruling(transaction, setup, case, rule, task)
