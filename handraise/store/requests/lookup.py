"""Finds cases and tasks wherever they are kept: in Redis, or past `retention` in the archive."""

import heapq
from collections.abc import Iterator
from itertools import groupby, takewhile

from handraise.model.case import Case, first_id_at
from handraise.model.event import Event
from handraise.model.task import Task, TaskStep
from handraise.store.delivery.outbox import Delivery, read_deliveries
from handraise.store.redis import keys
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.requests import archive
from handraise.store.requests.cases import read_cases, read_timeline
from handraise.store.requests.tasks import load_task, read_steps
from handraise.store.store import Store

_PAGE = 500
_LAG = 3600

# Each reads Redis first: a case is in the archive before it leaves Redis, so a move never hides it.


def find_case(store: Store, request_id: str) -> Case | None:
    """With `redis_replicas`, a decision is told to nobody until a fail-over can no longer take it back."""
    if not store.replicas:
        return stored_case(store, request_id)

    def work(transaction: Transaction) -> Case | None:
        case = transaction.load(keys.case(request_id), Case)
        if case is None or not case.is_open:
            store.confirm(transaction)
        return case

    return store.transact(work) or _archived_case(store, request_id)


def stored_case(store: Store, request_id: str) -> Case | None:
    for case in read_cases(store, [request_id]):
        return case
    return _archived_case(store, request_id)


def find_timeline(store: Store, request_id: str) -> list[Event]:
    if timeline := read_timeline(store, request_id):
        return timeline
    archived = archive.get_case(store.files, request_id)
    return archived.timeline if archived else []


def find_deliveries(store: Store, request_id: str) -> dict[str, Delivery]:
    """By destination key."""
    deliveries = read_deliveries(store, request_id)
    if deliveries or store.redis.exists(keys.case(request_id)):
        return deliveries
    archived = archive.get_case(store.files, request_id)
    return archived.deliveries if archived else {}


def find_task(store: Store, agent: str, task_id: str) -> tuple[Task, list[TaskStep]] | None:
    def work(transaction: Transaction) -> Task | None:
        task = load_task(transaction, agent, task_id)
        if task is None:
            store.confirm(transaction)
        return task

    steps = read_steps(store, agent, task_id)
    if task := store.transact(work):
        return task, steps
    archived = archive.get_task(store.files, agent, task_id)
    return (archived.task, archived.steps) if archived else None


def all_cases(store: Store, since: float | None = None) -> Iterator[Case]:
    """Every case created at or after `since`, open or closed, oldest first, a page in memory at a time."""
    # An id carries its host's time, which may lag the clock that `since` is on.
    after = "" if since is None else first_id_at(since - _LAG)
    while True:
        ids = texts(store.redis.zrangebylex(keys.index("all"), f"({after}", "+", 0, _PAGE))
        live = {case.id: case for case in read_cases(store, ids)}
        archived = archive.case_ids(store.files, after)
        if len(ids) == _PAGE:
            archived = takewhile(ids[-1].__ge__, archived)
        for request_id, _ in groupby(heapq.merge(ids, archived)):
            case = live.get(request_id) or _archived_case(store, request_id)
            if case is not None and (since is None or case.created_at >= since):
                yield case
        if len(ids) < _PAGE:
            return
        after = ids[-1]


def _archived_case(store: Store, request_id: str) -> Case | None:
    archived = archive.get_case(store.files, request_id)
    return archived.case if archived else None
