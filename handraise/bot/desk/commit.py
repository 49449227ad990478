"""Turns a Change into writes: the case, its events, deadlines, owed cards, task and the agent's answer."""

import random

from msgspec.structs import replace

from handraise.bot.bot import Bot
from handraise.bot.config.model import OWN_AGENT
from handraise.bot.desk import autonomy
from handraise.bot.directory.setup import Setup
from handraise.core import exact_json, limits, streams
from handraise.core.case import Case, Instruction
from handraise.core.change import Change
from handraise.core.task import Task
from handraise.core.viewing import agent_view
from handraise.store import keys, outbox
from handraise.store.cases import write_case, write_events
from handraise.store.tasks import write_task
from handraise.store.transaction import Transaction

SECRET_FIELDS = "secret form fields"

# Nothing that reads as another character, and no vowels, so no words.
CODE_LETTERS = "BCDFGHJKMNPQRSTVWXZ"
CODE_DIGITS = "23456789"


def write_change(
    bot: Bot, transaction: Transaction, setup: Setup, before: Case | None, change: Change, task: Task | None
) -> Case:
    if change.case == before:
        # Stopping its task moves a case's deadline forward, even where there turns out to be nothing to do.
        if before.deadline is not None:
            transaction.write("ZADD", keys.DEADLINES, before.deadline, before.id)
        write_events(transaction, change.events, setup.digest)
        return change.case
    if task is not None:
        _update_task(transaction, before, change, task)
    if change.case.is_open and (before is None or before.revision != change.case.revision):
        change.set(code=_new_code(transaction, change.case))
    for destination in (
        change.case.destinations if before and before.is_open and not change.case.is_open else []
    ):
        if destination.connector not in setup.connectors:
            error = "its connector is no longer in the config"
            change.record(
                "update_failed", via=destination.connector, destination=destination.key, error=error
            )
    case = replace(change.case, version=change.case.version + 1)
    if change.secrets:
        cipher = bot.keyring.cipher(SECRET_FIELDS)
        sealed = cipher.encrypt_at_time(exact_json.encode(change.secrets), int(change.now))
        transaction.write("SET", keys.secret(case.id), sealed.decode(), "EX", limits.SECRET_SECONDS)
    write_case(transaction, before, case)
    write_events(transaction, change.events, setup.digest)
    outbox.owe_all(transaction, before, case, change.now)
    autonomy.observe(transaction, setup, before, case, change.now)
    is_news = before is not None and case.agent != OWN_AGENT and _agent_sees(before) != _agent_sees(case)
    view = _push(transaction, setup, case, change.now) if is_news else None
    # A checkpoint and secret fields come only with the agent's own read.
    complete = (
        view is not None and not case.has_checkpoint and not (case.decision and case.decision.secret_fields)
    )
    transaction.write("PUBLISH", keys.CHANGED, f"{case.id} {view}" if complete else case.id)
    return case


def _push(transaction: Transaction, setup: Setup, case: Case, now: float) -> str | None:
    """Tell the agent through its stream. Returns the view, if it could be told that much."""
    add = ("XADD", streams.replies(case.agent), "MAXLEN", "~", streams.REPLIES_LENGTH, "*")
    # This arrives before a replica has confirmed the commit, so with replicas it only says to read again.
    if setup.config.redis_replicas:
        transaction.write(*add, "hint", exact_json.dumps({"id": case.id, "version": case.version}))
        return None
    view = exact_json.dumps(agent_view(case, setup, now))
    transaction.write(*add, "view", view)
    return view


def _agent_sees(case: Case) -> tuple[object, ...]:
    return (
        case.status,
        case.withheld,
        case.revision,
        case.asked,
        case.approvals,
        case.stranded,
        case.undo,
        case.undo_until,
    )


def _update_task(transaction: Transaction, before: Case | None, change: Change, task: Task) -> None:
    updated, decision = task, change.case.decision
    person = next((event.by for event in reversed(change.events) if event.by), None)
    if change.instruction is not None and person is not None:
        instructions = [*task.instructions, Instruction(change.instruction, person, change.now)]
        updated = replace(updated, instructions=instructions[-limits.TASK_INSTRUCTIONS :])
        change.record("instruction", person, text=change.instruction)
    if change.tighten_task:
        updated = replace(updated, ask_all=True)
    if decision is not None and decision.stopped_task and task.stopped_by is None:
        updated = replace(updated, status="stopped", stopped_by=decision.by[0], ended_at=change.now)
        change.record("task_stopped", decision.by[0], decision.via, task=task.id)
        # A tick closes each of the others, so none is left open even if this process dies now.
        for other in transaction.redis.zrange(keys.index(f"task:{task.agent}:{task.id}"), 0, -1):
            transaction.write("ZADD", keys.DEADLINES, "XX", 0, other)
    if before is None or before.is_open:
        change.set(instructions=updated.instructions)
    if updated != task or before is None:
        write_task(transaction, updated, change.now)


def _new_code(transaction: Transaction, case: Case) -> str:
    """Four characters, or more when those run short. A code is no secret: it only names the request."""
    attempt = 0
    while True:
        rest = [random.choice(CODE_LETTERS + CODE_DIGITS) for _ in range(2 + attempt // 2)]
        code = "".join([random.choice(CODE_LETTERS), random.choice(CODE_DIGITS), *rest])
        transaction.guess(keys.code(code))
        if transaction.read(keys.code(code)) is None:
            transaction.write("SET", keys.code(code), f"{case.id} {case.revision}")
            transaction.write("SADD", keys.codes(case.id), code)
            return code
        attempt += 1
