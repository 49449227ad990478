"""Moves committed events into the hash chain. The head is the guard, so any number of bots may try."""

import logging
from collections.abc import Iterable

from msgspec.structs import replace

from handraise.bot.audit.lines import Entry, link
from handraise.model.event import Event, read_event
from handraise.store import metrics
from handraise.store.audit import record
from handraise.store.audit.record import Head
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

_BATCH = 500
# Steps that nearly every request takes. They are logged only at debug.
_ROUTINE = frozenset(
    ("routed", "step_started", "delivered", "reviewed", "approval", "claimed", "task_started")
)

log = logging.getLogger("handraise.events")


def extend(transaction: Transaction, head: Head, events: Iterable[bytes], now: float) -> list[Entry]:
    entries, seq, last = [], head.seq, head.hash
    for event in events:
        entries.append(entry := link(seq + 1, last, event))
        seq, last = entry.seq, entry.hash
    record.add_unsealed(transaction, [each.line for each in entries])
    since = head.unsealed_since or (now if entries else None)
    record.write_head(transaction, replace(head, seq=seq, hash=last, unsealed_since=since))
    return entries


def chain_events(store: Store, now: float) -> None:
    """Chain all that was committed before this call."""

    def work(transaction: Transaction) -> list[tuple[int, Event | None]]:
        head, texts = record.load_head(transaction), record.take_events(transaction, _BATCH)
        if not texts:
            return []
        chained = [(each.seq, read_event(each.event)) for each in extend(transaction, head, texts, now)]
        # Each event passes here exactly once, whichever process made it.
        metrics.count(transaction, [event for _, event in chained if event is not None])
        return chained

    while True:
        chained = store.transact(work)
        for seq, event in chained:
            if event is not None:
                _log(seq, event)
        if len(chained) < _BATCH:
            return


def _log(seq: int, event: Event) -> None:
    """Who and what, but nothing that an agent or a person typed."""
    level = logging.DEBUG if event.type in _ROUTINE else logging.INFO
    if not log.isEnabledFor(level):
        return
    facts = {"request": event.request, "agent": event.agent, "by": event.by, "via": event.via, "seq": seq}
    facts |= {name: event.detail.get(name) for name in ("status", "rule", "reason", "destination")}
    log.log(level, "%s", event.type, extra=facts)
