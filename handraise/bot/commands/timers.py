"""What the clock sets off. Any number of processes may run this: the commit lets one of them win."""

import logging
from contextlib import suppress
from functools import partial

from handraise.bot.commands.handler import Commands
from handraise.bot.commands.recheck import outdated
from handraise.model.commands import Command, Recheck, Release, Tick, Undelivered
from handraise.store.coordination.stops import ALL, read_stops
from handraise.store.delivery import outbox
from handraise.store.requests.cases import due, newest_first
from handraise.util.problem import Problem

# A first card has failed, and fallback begins, when it or its whole connector gets nowhere for this long.
UNSENT_SECONDS = 60.0
# After the service itself was down, the workers get this long to try first.
_HEAD_START = 15.0
_MOST_AT_ONCE = 500

log = logging.getLogger("handraise.timers")


def fire_deadlines(commands: Commands) -> None:
    while ids := due(commands.store, commands.clock(), _MOST_AT_ONCE):
        fired = sum(_apply(commands, request_id, Tick()) for request_id in ids)
        if fired < _MOST_AT_ONCE:
            return


def fall_back(commands: Commands) -> None:
    now = commands.clock()
    overdue = outbox.unsent_since(commands.store, now - UNSENT_SECONDS)
    reached = outbox.last_reached(commands.store) if overdue else {}
    for request_id, destination, has_failed in overdue:
        # Slow is not failed: behind a connector that is working through its backlog, a card waits its turn.
        is_moving = abs(now - reached.get(destination.partition(":")[0], 0)) < UNSENT_SECONDS
        if not has_failed and (is_moving or now - commands.opened_at < _HEAD_START):
            continue
        delivery = outbox.deliveries_at(commands.store, [request_id], destination)[0]
        if is_moving and now - (delivery.failing_since or now) < UNSENT_SECONDS:
            continue
        lost = Undelivered(destination, delivery.error or "no worker delivered it within a minute")
        if delivery.sent_at is not None or _apply(commands, request_id, lost):
            commands.store.transact(
                partial(outbox.stop_watching, request_id=request_id, destination=destination)
            )


def release_withheld(commands: Commands) -> None:
    stopped = read_stops(commands.store)
    for case in [] if ALL in stopped else newest_first(commands.store, ["withheld"]):
        if case.agent not in stopped:
            _apply(commands, case.id, Release())


def recheck(commands: Commands) -> None:
    for request_id in outdated(commands):
        _apply(commands, request_id, Recheck())


def _apply(commands: Commands, request_id: str, command: Command) -> bool:
    """One case that cannot be read must not hold up the others."""
    try:
        with suppress(Problem):
            commands.apply(request_id, command)
    except (ValueError, LookupError, TypeError):
        log.exception("A timer failed", extra={"request": request_id})
        return False
    return True
