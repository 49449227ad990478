"""What the clock sets off. Any number of processes may run this: the commit lets one of them win."""

import logging
from contextlib import suppress
from functools import partial

from handraise.bot.commands.handler import Desk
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


def fire_deadlines(desk: Desk) -> None:
    while ids := due(desk.store, desk.clock(), _MOST_AT_ONCE):
        fired = sum(_apply(desk, request_id, Tick()) for request_id in ids)
        if fired < _MOST_AT_ONCE:
            return


def fall_back(desk: Desk) -> None:
    now = desk.clock()
    overdue = outbox.unsent_since(desk.store, now - UNSENT_SECONDS)
    reached = outbox.last_reached(desk.store) if overdue else {}
    for request_id, destination, has_failed in overdue:
        # Slow is not failed: behind a connector that is working through its backlog, a card waits its turn.
        is_moving = abs(now - reached.get(destination.partition(":")[0], 0)) < UNSENT_SECONDS
        if not has_failed and (is_moving or now - desk.opened_at < _HEAD_START):
            continue
        delivery = outbox.deliveries_at(desk.store, [request_id], destination)[0]
        if is_moving and now - (delivery.failing_since or now) < UNSENT_SECONDS:
            continue
        lost = Undelivered(destination, delivery.error or "no worker delivered it within a minute")
        if delivery.sent_at is not None or _apply(desk, request_id, lost):
            desk.store.transact(partial(outbox.stop_watching, request_id=request_id, destination=destination))


def release_withheld(desk: Desk) -> None:
    stopped = read_stops(desk.store)
    for case in [] if ALL in stopped else newest_first(desk.store, ["withheld"]):
        if case.agent not in stopped:
            _apply(desk, case.id, Release())


def recheck(desk: Desk) -> None:
    for request_id in outdated(desk):
        _apply(desk, request_id, Recheck())


def _apply(desk: Desk, request_id: str, command: Command) -> bool:
    """One case that cannot be read must not hold up the others."""
    try:
        with suppress(Problem):
            desk.apply(request_id, command)
    except (ValueError, LookupError, TypeError):
        log.exception("A timer failed", extra={"request": request_id})
        return False
    return True
