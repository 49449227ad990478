"""The RQ job: work through what one destination is owed."""

import time
from functools import partial

from handraise.bot.commands.handler import Desk
from handraise.bot.delivery.batches import Entry, deliver_batches
from handraise.bot.delivery.rate_limit import TooSoon
from handraise.bot.delivery.reconciler import Courier
from handraise.store.coordination.rate_limit import paused_until
from handraise.store.delivery import outbox
from handraise.store.delivery.pubsub import announce_work
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import read_cases

# A job then gives its worker back, so that a busy group delays no other.
_TURN_SECONDS = 2.0
_MOST_ENTRIES = 300


def drain(desk: Desk, connector_name: str, destination: str) -> None:
    connector = desk.setup.connectors.get(connector_name)
    lease = outbox.lease_on(desk.store, destination)
    with lease.kept() as held:
        if connector is None or not held:
            return
        ids = outbox.due(desk.store, destination, desk.clock(), _MOST_ENTRIES)
        try:
            _work_through(Courier(desk, connector, lease), destination, ids)
        except TooSoon as wait:
            lease.rest = wait.seconds
        finally:
            if lease.may_have_lapsed:
                # Another worker may have finished these meanwhile, and a late edit from here undone that.
                desk.store.transact(partial(_owe_again, desk, destination, ids))
            outbox.reschedule(desk.store, connector_name, destination)
    announce_work(desk.store, connector_name)


def _owe_again(desk: Desk, key: str, ids: list[str], transaction: Transaction) -> None:
    for case in read_cases(desk.store, ids):
        if destination := case.destination(key):
            outbox.owe(transaction, case.id, destination, desk.clock())


def _work_through(courier: Courier, key: str, ids: list[str]) -> None:
    desk, lease, until = courier.desk, courier.lease, time.monotonic() + _TURN_SECONDS
    cases = read_cases(desk.store, ids)
    for gone in set(ids) - {case.id for case in cases}:
        desk.store.transact(partial(outbox.settle, request_id=gone, destination=key))
    deliveries = outbox.deliveries_at(desk.store, [case.id for case in cases], key)
    entries = [
        Entry(case, destination, delivery)
        for case, delivery in zip(cases, deliveries, strict=True)
        if (destination := case.destination(key))
    ]
    for case, destination, delivery in deliver_batches(courier, entries):
        name = courier.connector.name
        if not lease.held or time.monotonic() > until or paused_until(desk.store, name, desk.clock()):
            return
        if delivery.ref is not None and courier.waits_for_hold([case.id], destination):
            continue
        # The turn may have taken seconds, and a stale card must not go out with live buttons.
        for current in read_cases(desk.store, [case.id]):
            courier.reconcile(current, current.destination(key) or destination, delivery)
