"""Takes out of Redis what has been there for long enough."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

from msgspec.structs import replace

from handraise.model import streams
from handraise.model.case import FORMAT, Case
from handraise.model.event import Event
from handraise.model.task import Task, TaskStep
from handraise.privacy.detectors import mask_secrets
from handraise.store.delivery import outbox
from handraise.store.redis import keys
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.requests import archive
from handraise.store.requests.attachments import discount_attachment
from handraise.store.requests.cases import indexes, read_cases, write_events
from handraise.store.requests.tasks import read_steps
from handraise.store.store import Store
from handraise.util import exact_json

_SWEPT = "handraise:retention:swept"  # when screenshots were last looked through
_PAGE = 100
_REPLIES_SECONDS = 3600


def older_than(
    store: Store, what: Literal["cases", "tasks", "plans"], cutoff: float, skip: int, most: int
) -> list[str]:
    """Cases that closed, tasks last written, or plans proposed, before then."""
    key = {"cases": keys.CLOSED, "tasks": keys.TASKS, "plans": keys.PLANS}[what]
    return texts(store.redis.zrangebyscore(key, "-inf", cutoff, skip, most))


def erase_unchanged(store: Store, cases: Sequence[Case], events: Sequence[Event], config_digest: str) -> int:
    """Those that still are as given, each with those of `events` that are about it. Returns how many."""

    def work(transaction: Transaction) -> int:
        transaction.prefetch(*(keys.case(case.id) for case in cases))
        same = [case for case in cases if transaction.load(keys.case(case.id), Case) == case]
        ids = {case.id for case in same}
        transaction.makes_room = True
        write_events(transaction, [each for each in events if each.request in ids], config_digest)
        for case in same:
            _erase_case(transaction, case)
        return len(same)

    return store.transact(work)


def _erase_case(transaction: Transaction, case: Case) -> None:
    own = (keys.case, keys.checkpoint, keys.secret, keys.timeline, keys.codes, outbox.deliveries_key)
    transaction.write("DEL", keys.attachment(case.id), *(key(case.id) for key in own))
    discount_attachment(transaction, case)
    for code in texts(transaction.redis.smembers(keys.codes(case.id))):
        transaction.write("DEL", keys.code(code))
    if case.request.key is not None:
        transaction.write("DEL", keys.call(case.agent, case.request.key))
    # Its agent may have left the config, and then nothing else trims this.
    transaction.write("EXPIRE", streams.replies(case.agent), _REPLIES_SECONDS, "NX")
    for key in (keys.CLOSED, keys.DEADLINES, *map(keys.index, indexes(case))):
        transaction.write("ZREM", key, case.id)
    for destination in case.destinations:
        transaction.write("ZREM", outbox.entries_key(destination.key), case.id)
        for key in (outbox.UNSENT, outbox.FAILED):
            transaction.write("ZREM", key, outbox.member(case.id, destination.key))


def archive_task(store: Store, cutoff: float, name: str) -> bool:
    agent, _, task_id = name.partition(":")
    key = keys.task(agent, task_id)

    def is_idle() -> bool:
        written = store.redis.zscore(keys.TASKS, name)
        return (
            written is not None and written <= cutoff and not store.redis.exists(keys.index(f"task:{name}"))
        )

    if not is_idle() or (stored := store.redis.get(key)) is None:
        return False
    task = exact_json.decode(stored, Task)
    archive.put_task(store.files, _without_secrets(task, read_steps(store, agent, task_id)))

    def work(transaction: Transaction) -> bool:
        if transaction.read(key) != stored or not is_idle():
            return False
        transaction.makes_room = True
        transaction.write("DEL", key, keys.task_steps(agent, task_id))
        transaction.write("ZREM", keys.TASKS, name)
        return True

    return store.transact(work)


def _without_secrets(task: Task, steps: list[TaskStep]) -> archive.ArchivedTask:
    instructions = [replace(each, text=mask_secrets(each.text)) for each in task.instructions]
    task = replace(
        task, goal=mask_secrets(task.goal), detail=mask_secrets(task.detail), instructions=instructions
    )
    return archive.ArchivedTask(FORMAT, task, [replace(each, text=mask_secrets(each.text)) for each in steps])


def trim_replies(store: Store, agents: Iterable[str], retention: float, now: float) -> None:
    """They are for agents that are waiting now, and hold requests unmasked."""
    oldest = max(int((now - min(retention, _REPLIES_SECONDS)) * 1000), 0)
    pipeline = store.redis.pipeline(transaction=False)
    for agent in agents:
        pipeline.xtrim(streams.replies(agent), minid=oldest, approximate=False)
        pipeline.expire(streams.replies(agent), _REPLIES_SECONDS)
    pipeline.execute()


def is_sweep_due(transaction: Transaction, now: float, every: float) -> bool:
    """True for one caller in that many seconds."""
    if abs(now - float(transaction.read(_SWEPT) or 0)) < every:
        return False
    transaction.write("SET", _SWEPT, now)
    return True


def closed_since(store: Store, cutoff: float) -> Iterator[Case]:
    ids = (each for each, closed in store.redis.zscan_iter(keys.CLOSED, count=1000) if closed > cutoff)
    while page := list(islice(ids, _PAGE)):
        yield from read_cases(store, page)
