"""Finds cases and tasks wherever they are kept: in Redis, or past `retention` in the archive."""

import heapq
import time
from collections.abc import Iterator
from itertools import groupby, takewhile

from handraise.bot.bot import Bot
from handraise.core.case import Case
from handraise.core.event import Event
from handraise.core.task import Task, TaskStep
from handraise.store import archive, keys
from handraise.store.cases import read_cases, read_timeline
from handraise.store.outbox import Delivery, read_deliveries
from handraise.store.tasks import read_steps, read_task
from handraise.store.transaction import Transaction

_PAGE = 500
_CONFIRM = "handraise:confirm"  # channel that nobody listens to

# Each reads Redis first: a case is in the archive before it leaves Redis, so a move never hides it.


def find_case(bot: Bot, request_id: str) -> Case | None:
    """With `redis_replicas`, a decision is told to nobody until a fail-over can no longer take it back."""
    if not bot.setup.config.redis_replicas:
        return stored_case(bot, request_id)

    def work(transaction: Transaction) -> Case | None:
        case = transaction.load(keys.case(request_id), Case)
        if case is not None and not case.is_open:
            # Replicas confirm writes in order, so confirming this one confirms all before it.
            transaction.write("PUBLISH", _CONFIRM, "")
        return case

    return bot.store.transact(work) or _archived_case(bot, request_id)


def stored_case(bot: Bot, request_id: str) -> Case | None:
    for case in read_cases(bot.redis, [request_id]):
        return case
    return _archived_case(bot, request_id)


def find_timeline(bot: Bot, request_id: str) -> list[Event]:
    if timeline := read_timeline(bot.redis, request_id):
        return timeline
    archived = archive.get_case(bot.files, request_id)
    return archived.timeline if archived else []


def find_deliveries(bot: Bot, request_id: str) -> dict[str, Delivery]:
    """By destination key."""
    deliveries = read_deliveries(bot.redis, request_id)
    if deliveries or bot.redis.exists(keys.case(request_id)):
        return deliveries
    archived = archive.get_case(bot.files, request_id)
    return archived.deliveries if archived else {}


def find_task(bot: Bot, agent: str, task_id: str) -> tuple[Task, list[TaskStep]] | None:
    steps = read_steps(bot.redis, agent, task_id)
    if task := read_task(bot.redis, agent, task_id):
        return task, steps
    archived = archive.get_task(bot.files, agent, task_id)
    return (archived.task, archived.steps) if archived else None


def all_cases(bot: Bot, since: float | None = None) -> Iterator[Case]:
    """Every case created at or after `since`, open or closed, oldest first, a page in memory at a time."""
    after = "" if since is None else _id_before(bot, since)
    while True:
        ids = bot.redis.zrangebylex(keys.index("all"), f"({after}", "+", 0, _PAGE)
        live = {case.id: case for case in read_cases(bot.redis, ids)}
        archived = archive.case_ids(bot.files, after)
        if len(ids) == _PAGE:
            archived = takewhile(ids[-1].__ge__, archived)
        for request_id, _ in groupby(heapq.merge(ids, archived)):
            case = live.get(request_id) or _archived_case(bot, request_id)
            if case is not None and (since is None or case.created_at >= since):
                yield case
        if len(ids) < _PAGE:
            return
        after = ids[-1]


def _id_before(bot: Bot, since: float) -> str:
    """An id carries its host's time, which may lag the bot's clock."""
    earliest = since - max(bot.clock() - time.time(), 0) - 3600
    return f"req_{max(int(earliest * 1e6), 0):013x}"


def _archived_case(bot: Bot, request_id: str) -> Case | None:
    archived = archive.get_case(bot.files, request_id)
    return archived.case if archived else None
