"""The bot's recurring work, each piece in a thread of its own so that a slow one delays no other."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakKeyDictionary

from handraise.bot import audit
from handraise.bot.audit import retention
from handraise.bot.cards.links import note_addresses
from handraise.bot.commands import timers
from handraise.bot.commands.alerts import report_sources
from handraise.bot.commands.handler import Desk
from handraise.bot.directory.roster import refresh_roster
from handraise.bot.learning.proposals import propose_rules
from handraise.store.delivery import outbox
from handraise.store.health import rewrite_log_once
from handraise.store.redis.connection import StoreError
from handraise.util.problem import Problem

Chore = Callable[[Desk], None]

_last_time: WeakKeyDictionary[Desk, float] = WeakKeyDictionary()

log = logging.getLogger("handraise.chores")


def _chain_events(desk: Desk) -> None:
    audit.chain_events(desk.store, desk.clock())


def _archive_closed(desk: Desk) -> None:
    retention.archive_closed(desk.store, desk.setup, desk.clock())


def _note_addresses(desk: Desk) -> None:
    if any(each.traits.personal_links for each in desk.setup.connectors.values()):
        note_addresses(desk.store, desk.setup)


def rewrite_log(desk: Desk) -> None:
    if desk.setup.config.redis is not None:  # the private one is repaired before it starts
        rewrite_log_once(desk.store)


def _follow_clock(desk: Desk) -> None:
    before, now = _last_time.get(desk, desk.opened_at), desk.clock()
    if now < before - 2:
        log.warning("The clock went back by %.0f s", before - now)
        outbox.bring_forward(desk.store, desk.setup.connectors, now, before - now)
    _last_time[desk] = now


def read_directories(desk: Desk) -> None:
    refresh_roster(desk.store, desk.setup, desk.clock())


# Each with the seconds between runs. Each must be safe to run in several processes at once.
CHORES: list[tuple[Chore, float]] = [
    (audit.notice_rewind, 0.5),
    (Desk.note_config, 1),
    (_follow_clock, 0.5),
    (timers.fire_deadlines, 0.1),
    (timers.fall_back, 1),
    (timers.recheck, 1),
    (timers.release_withheld, 0.5),
    (report_sources, 1),
    (propose_rules, 5),
    (_note_addresses, 60),
    (rewrite_log, 1),
    (_chain_events, 0.5),
    (audit.seal_events, 5),
    (_archive_closed, 10),
    (retention.expire_screenshots, 30),
]


def repeat(desk: Desk, chore: Chore, seconds: float, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            chore(desk)
        except (StoreError, OSError, Problem) as error:
            if not stop.is_set():
                log.warning("%s waits for the store: %s", chore.__name__, error)
            stop.wait(0.5)
        except Exception:
            log.exception("%s failed", chore.__name__)
            stop.wait(1)
        stop.wait(seconds)


def run_chores(desk: Desk, stop: threading.Event) -> None:
    threads = [
        threading.Thread(target=repeat, args=(desk, chore, seconds, stop), name=chore.__name__, daemon=True)
        for chore, seconds in CHORES
    ]
    for thread in threads:
        thread.start()
    stop.wait()
    for thread in threads:
        thread.join(10)
    # So that a restore is noticed even if it undoes only the last moment.
    with suppress(StoreError, OSError, Problem):
        _chain_events(desk)
        audit.notice_rewind(desk)
