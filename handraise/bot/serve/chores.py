"""The bot's recurring work, each piece in a thread of its own so that a slow one delays no other."""

import logging
import threading
from collections.abc import Callable

from redis import RedisError

from handraise.bot import audit
from handraise.bot.audit import retention
from handraise.bot.bot import Bot
from handraise.bot.desk import timers
from handraise.bot.learning.proposals import propose_rules
from handraise.core.event import Event
from handraise.core.problem import Problem
from handraise.store.cases import write_events
from handraise.store.transaction import Transaction

Chore = Callable[[Bot], None]
_CONFIG = "handraise:config"

log = logging.getLogger("handraise.chores")


def note_config(bot: Bot) -> None:
    """Put each config on record when this process starts to use it, unless another just has."""
    setup = bot.setup
    if bot.noted_config == setup.digest:
        return

    def work(transaction: Transaction) -> None:
        if (previous := transaction.read(_CONFIG)) != setup.digest:
            transaction.write("SET", _CONFIG, setup.digest)
            event = Event(type="config_changed", at=bot.clock(), detail={"previous": previous})
            write_events(transaction, [event], setup.digest)

    bot.store.transact(work)
    bot.noted_config = setup.digest


# Each with the seconds between runs. Each must be safe to run in several processes at once.
CHORES: list[tuple[Chore, float]] = [
    (note_config, 1),
    (timers.fire_deadlines, 0.1),
    (timers.fall_back, 1),
    (timers.release_withheld, 0.5),
    (propose_rules, 5),
    (audit.chain_events, 0.5),
    (audit.seal_events, 5),
    (retention.archive_closed, 10),
    (retention.expire_screenshots, 30),
]


def repeat(bot: Bot, chore: Chore, seconds: float, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            chore(bot)
        except (RedisError, OSError, Problem) as error:
            if not stop.is_set():
                log.warning("%s waits for the store: %s", chore.__name__, error)
            stop.wait(0.5)
        except Exception:
            log.exception("%s failed", chore.__name__)
            stop.wait(1)
        stop.wait(seconds)


def run_chores(bot: Bot, stop: threading.Event) -> None:
    threads = [
        threading.Thread(target=repeat, args=(bot, chore, seconds, stop), name=chore.__name__, daemon=True)
        for chore, seconds in CHORES
    ]
    for thread in threads:
        thread.start()
    stop.wait()
    for thread in threads:
        thread.join(10)
