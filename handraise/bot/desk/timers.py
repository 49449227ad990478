"""What the clock sets off. Any number of processes may run this: the commit lets one of them win."""

import logging
from contextlib import suppress

from handraise.bot.bot import Bot
from handraise.bot.desk import desk
from handraise.bot.desk.stop_switch import ALL, stops
from handraise.core.commands import Command, Release, Tick, Undelivered
from handraise.core.problem import Problem
from handraise.store import keys, outbox
from handraise.store.cases import newest_first

# A first card that is still owed after this long is taken to have failed, so that fallback begins.
UNSENT_SECONDS = 60.0
# After the service itself was down, the workers get this long to try first.
_HEAD_START = 15.0
_MOST_AT_ONCE = 500

log = logging.getLogger("handraise.timers")


def fire_deadlines(bot: Bot) -> None:
    while ids := bot.redis.zrangebyscore(keys.DEADLINES, "-inf", bot.clock(), 0, _MOST_AT_ONCE):
        fired = sum(_apply(bot, request_id, Tick()) for request_id in ids)
        if fired < _MOST_AT_ONCE:
            return


def fall_back(bot: Bot) -> None:
    for name in bot.redis.zrangebyscore(
        outbox.UNSENT, "-inf", bot.clock() - UNSENT_SECONDS, 0, _MOST_AT_ONCE
    ):
        request_id, destination = name.split(" ", 1)
        delivery = outbox.deliveries_at(bot.redis, [request_id], destination)[0]
        if delivery.error is None and bot.clock() - bot.started_at < _HEAD_START:
            continue
        lost = Undelivered(destination, delivery.error or "no worker delivered it within a minute")
        if delivery.sent_at is not None or _apply(bot, request_id, lost):
            bot.redis.zrem(outbox.UNSENT, name)


def release_withheld(bot: Bot) -> None:
    stopped = stops(bot)
    for case in [] if ALL in stopped else newest_first(bot.redis, ["withheld"]):
        if case.agent not in stopped:
            _apply(bot, case.id, Release())


def _apply(bot: Bot, request_id: str, command: Command) -> bool:
    """One case that cannot be read must not hold up the others."""
    try:
        with suppress(Problem):
            desk.apply(bot, request_id, command)
    except (ValueError, LookupError, TypeError):
        log.exception("A timer failed", extra={"request": request_id})
        return False
    return True
