"""Turns a Change into writes: the case, its events, deadlines, owed cards, task and the agent's answer."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from handraise.bot.commands import autonomy
from handraise.bot.directory.setup import Setup
from handraise.engine.change import Change
from handraise.engine.serializers import agent_view
from handraise.model.case import OWN_AGENT, Case
from handraise.model.task import Task
from handraise.store.delivery import outbox, pubsub
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_case, write_deadline, write_events
from handraise.store.requests.sidecars import note_claim, take_code, write_secrets
from handraise.store.requests.tasks import make_due, write_task
from handraise.util import exact_json

SECRET_FIELDS = "secret form fields"

T = TypeVar("T")


def sharing_the_cpu(pieces: Iterable[T]) -> Iterator[T]:
    """For a long loop. Left to itself, Python would keep every other thread waiting 5 ms at a time."""
    for number, piece in enumerate(pieces):
        if number % 4 == 3:
            time.sleep(0)
        yield piece


def in_turn(transaction: Transaction, pieces: Iterable[T]) -> Iterator[T]:
    """For many changes in one commit: each sees those before it."""
    for piece in sharing_the_cpu(pieces):
        transaction.read_own_writes()
        yield piece


def write_change(
    transaction: Transaction, setup: Setup, before: Case | None, task_before: Task | None, change: Change
) -> Case:
    if change.case == before and change.task == task_before:
        # Stopping its task moves a case's deadline forward, even where there turns out to be nothing to do.
        write_deadline(transaction, before.id, before.deadline)
        write_events(transaction, change.events, setup.digest)
        return change.case
    if change.task is not None and change.task != task_before:
        write_task(transaction, change.task, change.now)
        # A tick closes each of its other cases, so none is left open even if this process dies now.
        # It also takes an instruction that has gone off their cards.
        if task_before and (
            (change.stopped_by and not task_before.stopped_by)
            or any(each not in change.task.instructions for each in task_before.instructions)
        ):
            make_due(transaction, change.task)
    if before is None or (change.case.is_open and before.revision != change.case.revision):
        change.set(code=take_code(transaction, change.case) if change.case.is_open else "")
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
        cipher = setup.keyring.cipher(SECRET_FIELDS)
        sealed = cipher.encrypt_at_time(exact_json.encode(change.secrets), int(change.now))
        write_secrets(transaction, case.id, sealed.decode())
    if before is not None and "act" in case.claims.keys() - before.claims.keys():
        note_claim(transaction, case)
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
    pubsub.announce(transaction, case.id, view if complete else None)
    return case


def _push(transaction: Transaction, setup: Setup, case: Case, now: float) -> str | None:
    """Tell the agent through its stream. Returns the view, if it could be told that much."""
    if setup.enrolled_by(case.agent):  # It has only HTTP, and nothing would trim its stream.
        return None if setup.config.redis_replicas else exact_json.dumps(agent_view(case, setup, now))
    # This arrives before a replica has confirmed the commit, so with replicas it only says to read again.
    if setup.config.redis_replicas:
        pubsub.push(
            transaction, case.agent, "hint", exact_json.dumps({"id": case.id, "version": case.version})
        )
        return None
    view = exact_json.dumps(agent_view(case, setup, now))
    pubsub.push(transaction, case.agent, "view", view)
    return view


def _agent_sees(case: Case) -> tuple[object, ...]:
    return (
        case.status,
        case.decision,
        case.stopped,
        case.withheld,
        case.revision,
        case.asked,
        case.approvals,
        case.notes,
        case.comments,
        case.grace,
        case.hand_overs,
        case.stranded,
        case.undo,
        case.undo_until,
    )
