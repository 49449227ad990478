"""Moves committed events into the hash chain. The head is the guard, so any number of bots may try."""

import logging
from collections.abc import Iterable
from typing import Any

from msgspec import DecodeError, Struct
from msgspec.structs import replace

from handraise.bot.audit import measures
from handraise.bot.audit.lines import FORMAT, START, Entry, link
from handraise.bot.bot import Bot
from handraise.core import exact_json
from handraise.core.event import Event
from handraise.store import keys
from handraise.store.transaction import Transaction

HEAD = "handraise:audit:head"
UNSEALED = "handraise:audit:unsealed"  # list of entry lines
_BATCH = 500
# Steps that nearly every request takes. They are logged only at debug.
_ROUTINE = frozenset(
    ("routed", "step_started", "delivered", "reviewed", "approval", "claimed", "task_started")
)

log = logging.getLogger("handraise.events")


class Plan(Struct, frozen=True):
    """Fixed before a segment is written, so that whoever writes it writes the same entries."""

    entries: int
    at: float


class Head(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    seq: int = 0
    hash: str = START
    segment: int = 0  # the last one sealed
    unsealed_since: float | None = None
    plan: Plan | None = None


def read_head(redis: Any) -> Head:
    return exact_json.decode(redis.get(HEAD) or "{}", Head)


def read_unsealed(redis: Any, start: int, count: int) -> tuple[Head, list[bytes]]:
    """Both as they were at one moment."""
    head, lines = redis.pipeline().get(HEAD).lrange(UNSEALED, start, start + count - 1).execute()
    return exact_json.decode(head or "{}", Head), [line.encode() for line in lines]


def read_event(text: bytes) -> Event | None:
    """None for what Handraise cannot have written. It is chained all the same, for `verify` to name."""
    try:
        return exact_json.decode(text, Event)
    except (DecodeError, ValueError, ArithmeticError, RecursionError):
        return None


def extend(transaction: Transaction, head: Head, events: Iterable[bytes], now: float) -> list[Entry]:
    entries, seq, last = [], head.seq, head.hash
    for event in events:
        entries.append(entry := link(seq + 1, last, event))
        seq, last = entry.seq, entry.hash
    for start in range(0, len(entries), _BATCH):
        transaction.write(
            "RPUSH", UNSEALED, *(each.line.decode() for each in entries[start : start + _BATCH])
        )
    since = head.unsealed_since or (now if entries else None)
    transaction.save(HEAD, replace(head, seq=seq, hash=last, unsealed_since=since))
    return entries


def chain_events(bot: Bot) -> None:
    """Chain all that was committed before this call."""

    def work(transaction: Transaction) -> list[tuple[int, Event | None]]:
        head = transaction.load(HEAD, Head) or Head()
        waiting = transaction.redis.xrange(keys.EVENTS, count=_BATCH)
        if not waiting:
            return []
        texts = (fields.get("event", "{}").replace("\n", " ").encode() for _, fields in waiting)
        chained = [
            (each.seq, read_event(each.event)) for each in extend(transaction, head, texts, bot.clock())
        ]
        milliseconds, _, number = waiting[-1][0].partition("-")
        transaction.write("XTRIM", keys.EVENTS, "MINID", f"{milliseconds}-{int(number) + 1}")
        # Each event passes here exactly once, whichever process made it.
        measures.count(transaction, [event for _, event in chained if event is not None])
        return chained

    while True:
        chained = bot.store.transact(work)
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
