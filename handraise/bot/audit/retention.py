"""Moves closed requests and idle tasks to the archive, and expires screenshots."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice

from msgspec import DecodeError
from redis.exceptions import LockError

from handraise.bot.audit.chain import chain_events
from handraise.bot.bot import Bot
from handraise.core import exact_json
from handraise.core.case import FORMAT, Case
from handraise.core.task import Task
from handraise.store import archive, keys, outbox
from handraise.store.archive import ArchivedCase, ArchivedTask
from handraise.store.cases import indexes, newest_first, read_cases, read_timeline
from handraise.store.tasks import read_steps
from handraise.store.transaction import Transaction

_LEASE = "handraise:retention:lease"
_SWEPT = "handraise:retention:swept"  # when screenshots were last looked through
_LEASE_SECONDS = 120
_TURN_SECONDS = 30
_BATCH = 100
# After each of these the agent still has something to do: claim, undo or report.
_AGENTS_TURN = ("released", "undo_asked", "claimed")

log = logging.getLogger("handraise.retention")


def archive_closed(bot: Bot) -> None:
    cutoff = bot.clock() - bot.setup.config.retention
    if not any(bot.redis.zcount(key, "-inf", cutoff) for key in (keys.CLOSED, keys.TASKS)):
        return
    until = time.monotonic() + _TURN_SECONDS
    # The work is waiting for the disk or the bucket.
    with _lease(bot) as held, ThreadPoolExecutor(8, "archive") as pool:
        for key, move in ((keys.CLOSED, _move_cases), (keys.TASKS, _move_tasks)) if held else ():
            staying = 0
            while names := bot.redis.zrangebyscore(key, "-inf", cutoff, staying, _BATCH):
                staying += len(names) - move(bot, pool, names, cutoff)
                if time.monotonic() > until:
                    return


@contextmanager
def _lease(bot: Bot) -> Iterator[bool]:
    """One bot at a time, so that a slow one cannot put an older copy over a newer."""
    lock = bot.redis.lock(_LEASE, timeout=_LEASE_SECONDS, blocking_timeout=2)
    try:
        yield lock.acquire()
    finally:
        with suppress(LockError):
            lock.release()


def _move_cases(bot: Bot, pool: ThreadPoolExecutor, ids: list[str], cutoff: float) -> int:
    """Each is in the archive before it leaves Redis, and leaves only if it has not changed since."""
    copies = dict(filter(None, pool.map(partial(_copy_case, bot, cutoff), ids)))

    def work(transaction: Transaction) -> int:
        transaction.prefetch(*copies)
        same = [case for key, case in copies.items() if transaction.load(key, Case) == case]
        for case in same:
            _erase_case(transaction, case)
        return len(same)

    return bot.store.transact(work)


def _copy_case(bot: Bot, cutoff: float, request_id: str) -> tuple[str, Case] | None:
    redis = bot.redis
    try:
        for case in read_cases(redis, [request_id]):
            if _is_in_use(bot, case):
                continue
            timeline = read_timeline(redis, case.id)
            if not any(event.type in _AGENTS_TURN and event.at > cutoff for event in timeline):
                deliveries = outbox.read_deliveries(redis, case.id)
                archive.put_case(bot.files, ArchivedCase(FORMAT, case, timeline, deliveries))
                return keys.case(case.id), case
    except DecodeError:
        log.exception("A request cannot be read, and stays in Redis", extra={"request": request_id})
    return None


def _is_in_use(bot: Bot, case: Case) -> bool:
    """It can still be released, undone or claimed within `valid_for`, or a card does not show its end."""
    claimable = not case.claims and (case.valid_until or 0) > bot.clock()
    return (
        case.withheld
        or claimable
        or case.deadline is not None
        or any(
            bot.redis.zscore(outbox.entries_key(each.key), case.id) is not None
            for each in case.destinations
            if each.connector in bot.setup.connectors
        )
    )


def _erase_case(transaction: Transaction, case: Case) -> None:
    own = (keys.case, keys.checkpoint, keys.secret, keys.timeline, keys.codes, outbox.deliveries_key)
    transaction.write("DEL", *(key(case.id) for key in own))
    for code in transaction.redis.smembers(keys.codes(case.id)):
        transaction.write("DEL", keys.code(code))
    if case.request.key is not None:
        transaction.write("DEL", keys.call(case.agent, case.request.key))
    for key in (keys.CLOSED, keys.DEADLINES, *map(keys.index, indexes(case))):
        transaction.write("ZREM", key, case.id)
    for destination in case.destinations:
        transaction.write("ZREM", outbox.entries_key(destination.key), case.id)
        for key in (outbox.UNSENT, outbox.FAILED):
            transaction.write("ZREM", key, outbox.member(case.id, destination.key))


def _move_tasks(bot: Bot, pool: ThreadPoolExecutor, names: list[str], cutoff: float) -> int:
    return sum(pool.map(partial(_move_task, bot, cutoff), names))


def _move_task(bot: Bot, cutoff: float, name: str) -> bool:
    agent, _, task_id = name.partition(":")
    key = keys.task(agent, task_id)

    def is_idle() -> bool:
        written = bot.redis.zscore(keys.TASKS, name)
        return written is not None and written <= cutoff and not bot.redis.exists(keys.index(f"task:{name}"))

    if not is_idle() or (stored := bot.redis.get(key)) is None:
        return False
    task = exact_json.decode(stored, Task)
    archive.put_task(bot.files, ArchivedTask(FORMAT, task, read_steps(bot.redis, agent, task_id)))

    def work(transaction: Transaction) -> bool:
        if transaction.read(key) != stored or not is_idle():
            return False
        transaction.write("DEL", key, keys.task_steps(agent, task_id))
        transaction.write("ZREM", keys.TASKS, name)
        return True

    return bot.store.transact(work)


def expire_screenshots(bot: Bot) -> None:
    """A picture goes once it was last sent, and its last request closed, that long ago."""
    keep, now = bot.setup.config.screenshot_retention, bot.clock()

    def take_turn(transaction: Transaction) -> bool:
        if keep is None or now - float(transaction.read(_SWEPT) or 0) < min(keep / 10, 3600):
            return False
        transaction.write("SET", _SWEPT, now)
        return True

    if keep is None or not bot.store.transact(take_turn):
        return
    cutoff = now - keep
    shown = _still_shown(bot, cutoff)
    expired = (digest for digest in bot.screenshots.sent_before(cutoff) if digest not in shown)
    while digests := list(islice(expired, _BATCH)):
        # In the chain first, so that `audit verify` can tell this from someone deleting evidence.
        bot.record("screenshots_expired", digests=digests)
        chain_events(bot)
        for digest in digests:
            bot.screenshots.delete_unless_sent_since(digest, cutoff)


def _still_shown(bot: Bot, cutoff: float) -> set[str]:
    # Open ones first: a case that closes meanwhile is then seen twice, rather than never.
    cases = chain(newest_first(bot.redis, ["open"], size=_BATCH), _closed_since(bot, cutoff))
    pictures = (case.screenshot for case in cases if case.screenshot)
    return {digest for picture in pictures for digest in (picture.digest, picture.marked)}


def _closed_since(bot: Bot, cutoff: float) -> Iterator[Case]:
    ids = (each for each, closed in bot.redis.zscan_iter(keys.CLOSED, count=1000) if closed > cutoff)
    while page := list(islice(ids, _BATCH)):
        yield from read_cases(bot.redis, page)
