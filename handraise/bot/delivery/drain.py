"""The RQ job: work through what one destination is owed."""

import time
from functools import partial

from handraise.bot.commands.handler import Commands
from handraise.bot.delivery.batches import Entry, deliver_batches
from handraise.bot.delivery.rate_limit import TooSoon
from handraise.bot.delivery.reconciler import Reconciler
from handraise.store.coordination.rate_limit import paused_until
from handraise.store.delivery import outbox
from handraise.store.delivery.pubsub import announce_work
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import read_cases

# A job then gives its worker back, so that a busy group delays no other.
_TURN_SECONDS = 2.0
_MOST_ENTRIES = 300


def drain(commands: Commands, connector_name: str, destination: str) -> None:
    connector = commands.setup.connectors.get(connector_name)
    lease = outbox.lease_on(commands.store, destination)
    with lease.kept() as held:
        if connector is None or not held:
            return
        ids = outbox.due(commands.store, destination, commands.clock(), _MOST_ENTRIES)
        try:
            _work_through(Reconciler(commands, connector, lease), destination, ids)
        except TooSoon as wait:
            lease.rest = wait.seconds
        finally:
            if lease.may_have_lapsed:
                # Another worker may have finished these meanwhile, and a late edit from here undone that.
                commands.store.transact(partial(_owe_again, commands, destination, ids))
            outbox.reschedule(commands.store, connector_name, destination)
    announce_work(commands.store, connector_name)


def _owe_again(commands: Commands, key: str, ids: list[str], transaction: Transaction) -> None:
    for case in read_cases(commands.store, ids):
        if destination := case.destination(key):
            outbox.owe(transaction, case.id, destination, commands.clock())


def _work_through(reconciler: Reconciler, key: str, ids: list[str]) -> None:
    commands, lease, until = reconciler.commands, reconciler.lease, time.monotonic() + _TURN_SECONDS
    cases = read_cases(commands.store, ids)
    for gone in set(ids) - {case.id for case in cases}:
        commands.store.transact(partial(outbox.settle, request_id=gone, destination=key))
    deliveries = outbox.deliveries_at(commands.store, [case.id for case in cases], key)
    entries = [
        Entry(case, destination, delivery)
        for case, delivery in zip(cases, deliveries, strict=True)
        if (destination := case.destination(key))
    ]
    for case, destination, delivery in deliver_batches(reconciler, entries):
        name = reconciler.connector.name
        if not lease.held or time.monotonic() > until or paused_until(commands.store, name, commands.clock()):
            return
        if delivery.ref is not None and reconciler.waits_for_hold([case.id], destination):
            continue
        # The turn may have taken seconds, and a stale card must not go out with live buttons.
        for current in read_cases(commands.store, [case.id]):
            reconciler.reconcile(current, current.destination(key) or destination, delivery)
