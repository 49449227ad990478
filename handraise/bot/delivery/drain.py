"""The RQ job: work through what one destination is owed."""

import logging
import time

from redis import RedisError

from handraise.bot.bot import Bot
from handraise.bot.delivery.batches import Entry, deliver_batches
from handraise.bot.delivery.courier import Courier
from handraise.bot.delivery.lease import Lease, leased
from handraise.bot.delivery.pace import TooSoon, pause_key
from handraise.connectors.base import DeliveryError
from handraise.store import outbox
from handraise.store.cases import read_cases

# A job then gives its worker back, so that a busy group delays no other.
_TURN_SECONDS = 2.0
_MOST_ENTRIES = 300

log = logging.getLogger("handraise.delivery")


def drain(bot: Bot, connector_name: str, destination: str) -> None:
    connector = bot.setup.connectors.get(connector_name)
    with leased(bot.redis, destination) as lease:
        if connector is None or not lease.held:
            return
        try:
            _work_through(Courier(bot, connector), destination, lease)
        except TooSoon as wait:
            lease.rest = wait.seconds
        finally:
            outbox.reschedule(bot.redis, connector_name, destination)
    bot.redis.publish(outbox.WORK, connector_name)


def _work_through(courier: Courier, key: str, lease: Lease) -> None:
    bot, until = courier.bot, time.monotonic() + _TURN_SECONDS
    ids = outbox.due(bot.redis, key, bot.clock(), _MOST_ENTRIES)
    cases = read_cases(bot.redis, ids)
    if gone := set(ids) - {case.id for case in cases}:
        bot.redis.zrem(outbox.entries_key(key), *gone)
    deliveries = outbox.deliveries_at(bot.redis, [case.id for case in cases], key)
    entries = [
        Entry(case, destination, delivery)
        for case, delivery in zip(cases, deliveries, strict=True)
        if (destination := case.destination(key))
    ]
    for case, destination, delivery in deliver_batches(courier, entries):
        name = courier.connector.name
        if (
            not lease.held
            or time.monotonic() > until
            or float(bot.redis.get(pause_key(name)) or 0) > bot.clock()
        ):
            return
        if (hold := bot.redis.pttl(outbox.hold_key(case.id, name))) > 0 and delivery.ref is not None:
            bot.redis.zadd(outbox.entries_key(key), {case.id: bot.clock() + hold / 1000})
            continue
        # The turn may have taken seconds, and a stale card must not go out with live buttons.
        for current in read_cases(bot.redis, [case.id]):
            try:
                courier.reconcile(current, current.destination(key) or destination, delivery)
            except (TooSoon, RedisError):
                raise
            except Exception as error:
                log.exception("The connector %s broke", name, extra={"request": case.id})
                courier.fail([current], destination, DeliveryError(f"unexpected {error!r}", retryable=True))
